"""`scan`: examines every log, and writes nothing."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._errors import DoctorError
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run.examining import plan_scan
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.results import public_results, report
from sessiondoctor._run.survey import examine_all
from sessiondoctor._store.installations import other_homes
from sessiondoctor._store.layout import default_home
from sessiondoctor._store.selection import PathOrId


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

    results = examine_all(paths, plan_scan, replace(options, progress=progress))
    return report("scan", map(filtered, public_results(results)), fail_on=fail_on)


def stuck_in_other_homes(options: Options) -> dict[Path, int]:
    """How many sessions, for each home that has any. A home that cannot be read is passed over."""
    found = {}
    for home in other_homes(default_home()):
        with suppress(OSError, DoctorError):
            found[home] = sum(session.health == "stuck" for session in scan([home], options).sessions)
    return {home: stuck for home, stuck in found.items() if stuck}
