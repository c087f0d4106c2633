"""The one way from logs to their plans. Where the user's own dsh is asked, no plan gets past it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from sessiondoctor._rules.file import damaged_frame
from sessiondoctor._run import pool
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.plan import NewSession, Plan
from sessiondoctor._run.sessions import Planner, guarded
from sessiondoctor._store.sources import Source

Work = Callable[[Source], Plan]


class Planned(NamedTuple):
    source: Source
    plan: Plan
    work: Work  # makes the plan again, should the log have changed


def _by_the_rules(
    planner: Planner, sources: Sequence[Source], options: Options, progress: Progress | None
) -> Iterator[Planned]:
    """A damaged log is planned a second time, in this process, where the search for a wrong bit can show its bar."""
    quick = partial(guarded, planner, options.for_workers())
    thorough = partial(guarded, planner, options.with_bit_search(progress))
    for source, plan in zip(sources, pool.run(quick, sources, options.jobs, progress), strict=True):
        found = (finding.rule for finding in (*plan.result.findings, *plan.result.cured))
        if options.allows_bit_search and damaged_frame.RULE.id in found:
            yield Planned(source, thorough(source), thorough)
        else:
            yield Planned(source, plan, quick)


def planned(
    planner: Planner, sources: Sequence[Source], options: Options, progress: Progress | None
) -> Iterator[Planned]:
    plans = _by_the_rules(planner, sources, options, progress)
    if options.dsh is None:
        return plans
    from sessiondoctor._run.asking import reviewed

    def again(work: Work, source: Source) -> Plan:
        return reviewed(work(source), source, options, work)

    return (
        Planned(source, reviewed(plan, source, options, work), partial(again, work)) for source, plan, work in plans
    )


def shown_to_dsh(new: NewSession, source: Source, options: Options) -> NewSession:
    """A session that is made from the source."""
    if options.dsh is None:
        return new
    from sessiondoctor._run import asking

    return asking.checked(new, source, options)


def with_dshs_answers(source: Source, options: Options) -> Source:
    """For a command that makes its own plan: the rules are to know what dsh says of the source."""
    if options.dsh is None:
        return source
    from sessiondoctor._run import asking

    return asking.informed(source, options)
