"""`scan`: examines every log, and writes nothing."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run import pool
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.plan import Plan
from sessiondoctor._run.sessions import guarded, plan_scan
from sessiondoctor._run.survey import report, selected, survey
from sessiondoctor._store import archives
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.sources import Source


def results_of(
    work: Callable[[Source], Plan], paths: Iterable[PathOrId], options: Options, progress: Progress | None
) -> list[SessionResult]:
    try:
        found = survey(selected(paths, options), options)
        plans = pool.run(partial(guarded, work), found.sources, options.jobs, progress)
        results = [found.completed(source, plan.result) for source, plan in zip(found.sources, plans, strict=True)]
    finally:
        archives.close()
    return found.others + results


def scan(
    paths: Iterable[PathOrId],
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

    results = results_of(partial(plan_scan, options), paths, options, progress)
    return report("scan", map(filtered, results), fail_on=fail_on)
