"""Makes the plan for each log: in worker processes where that pays, and checked by the user's dsh if one is asked."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sessiondoctor._formats.format import is_older_than
from sessiondoctor._language import tr
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._repair.outcomes import finding_of
from sessiondoctor._rules import notices
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.file import damaged_frame
from sessiondoctor._run import pool
from sessiondoctor._run.examining import Planner, plan_scan, try_plan
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._run.options import Options
from sessiondoctor._store.plan import Plan
from sessiondoctor._store.sources import Source

if TYPE_CHECKING:
    from sessiondoctor._dsh.review import Reviewer


def reviewer_for(options: Options) -> "Reviewer | None":
    if options.dsh is None:
        return None
    from sessiondoctor._dsh.review import Reviewer

    def read(source: Source) -> LogPatient:
        return OpenSession.of(source, options).patient()

    return Reviewer(options.dsh, options.max_size, partial(try_plan, plan_scan, options), read)


def add_dshs_answers(source: Source, options: Options) -> Source:
    """For a verb that does not plan through `plan_logs`, so that its rules still learn what dsh says of the source."""
    return reviewer.add_answers(source) if (reviewer := reviewer_for(options)) else source


def _with_upgrade_note(plan: Plan, options: Options) -> Plan:
    result = plan.result
    is_old = is_older_than(options.target_format, result.format)
    if not is_old or not result.home or result.error or any(each.command == "migrate" for each in result.problems):
        return plan
    detail = tr("your build of dsh cannot upgrade any old log by itself")
    note = finding_of(notices.DSH_CANNOT_UPGRADE, Fault(None, detail, NOTE, advice=tr("`doctor fix` migrates it.")))
    return replace(plan, result=replace(result, findings=(*result.findings, note)))


def plan_logs(sources: Sequence[Source], planner: Planner, options: Options) -> Iterator[tuple[Source, Plan]]:
    """A damaged log is planned a second time, in this process, where the search for a wrong bit can show its bar."""
    quick = partial(try_plan, planner, options.for_workers())
    thorough = partial(try_plan, planner, options.with_bit_search())
    reviewer = reviewer_for(options)
    for source, plan in zip(sources, pool.run(quick, sources, options.jobs, options.progress), strict=True):
        found, plan_again = (finding.rule for finding in (*plan.result.findings, *plan.result.cured)), quick
        if options.allows_bit_search and damaged_frame.RULE.id in found:
            plan, plan_again = thorough(source), thorough
        plan = reviewer.review_plan(plan, source, plan_again) if reviewer else plan
        yield source, plan if options.target.upgrades_old_logs else _with_upgrade_note(plan, options)
