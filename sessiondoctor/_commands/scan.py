"""`scan`: examines every log, and writes nothing."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from sessiondoctor._commands import pool
from sessiondoctor._commands.options import Options, Progress
from sessiondoctor._commands.sessions import guarded, plan_scan
from sessiondoctor._commands.survey import report, survey
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._store import archives
from sessiondoctor._store.targets import Target, resolve


def scan(
    targets: Iterable[Target],
    options: Options,
    progress: Progress | None = None,
    *,
    select: frozenset[str] = frozenset(),
    ignore: frozenset[str] = frozenset(),
    fail_on: str = "problem",
) -> Report:
    def filtered(result: SessionResult) -> SessionResult:
        wanted = (f for f in result.findings if f.rule not in ignore and (not select or f.rule in select))
        return replace(result, findings=tuple(wanted)) if select or ignore else result

    try:
        found = survey(resolve(targets, options.max_size), options)
        plans = pool.run(partial(guarded, partial(plan_scan, options)), found.sources, options.jobs, progress)
        results = [found.completed(source, plan.result) for source, plan in zip(found.sources, plans, strict=True)]
    finally:
        archives.close()
    return report("scan", map(filtered, found.others + results), fail_on=fail_on)
