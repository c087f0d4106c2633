"""`undo`: takes a run's changes back. It keeps what it replaces or removes, and refuses where dsh would miss that."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from sessiondoctor._errors import DoctorError, as_doctor_error
from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._results import Report
from sessiondoctor._run.results import FileResult, Result, report
from sessiondoctor._store import files, records
from sessiondoctor._store.journal import RECORD
from sessiondoctor._store.records import Change, PastRun, Unreadable
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.transaction import Transaction
from sessiondoctor._store.undoing import still_needed
from sessiondoctor._verbs.undo.scopes import Scope, scopes_of
from sessiondoctor._verbs.undo.taking_back import TakingBack


def _to_take_back(scope: Scope, run: PastRun, later: set[Path]) -> tuple[list[Change], list[Change]]:
    """The changes of single sessions and files, and those that the run's sessions share."""
    own = [change for change in scope.changes_in(run) if not change.is_shared and change.stands()]
    if not own and not scope.is_whole:
        return [], []
    shared = [change for change in run.changes if change.is_shared and change.stands()]
    leaving = {log.path for change in own for log in change.logs}
    needed = {change.folder for change in still_needed(shared, leaving, later)}
    return own, [change for change in shared if change.folder not in needed]


def _undo_in(scope: Scope, transaction: Transaction, wanted_run: int | None, *, force: bool) -> list[Result]:
    """A record that cannot be read is reported, and passed over."""
    unreadable: list[Unreadable] = []
    later: set[Path] = set()
    for run in records.runs(scope.home):
        if wanted_run in (None, run.number):
            unreadable += run.unreadable
            own, shared = _to_take_back(scope, run, later)
            if own or shared:
                results = TakingBack(transaction, run, later, force=force).take_back(own, shared, scope.family_of)
                return [*(FileResult(path, scope.home, error=DoctorError(why)) for path, why in unreadable), *results]
            if wanted_run is not None:
                break
        later.update(log.path for change in run.changes if change.stands() for log in change.logs)
    else:
        if wanted_run is not None:
            raise DoctorError(
                tr(
                    "there is no run {run:04} in {home}; `doctor undo --list` shows the runs",
                    run=wanted_run,
                    home=scope.home,
                )
            )
    if unreadable:
        raise DoctorError(unreadable[0].reason)
    return []


def _last_recorded_at(scope: Scope) -> float:
    standing = (change for run in records.runs(scope.home) for change in run.changes if change.stands())
    return next((files.modified_at(change.folder / RECORD) for change in standing), 0)


def _one_home_of(scopes: list[Scope], run: int | None) -> list[Scope]:
    """Among a home and those of its agents. A number means a run of the first."""
    return [max(scopes, key=_last_recorded_at)] if run is None and len(scopes) > 1 else scopes[:1]


def undo(paths: Sequence[PathOrId], run: int | None, *, force: bool, dry_run: bool = False) -> Report:
    transaction = Transaction("undo", dry_run=dry_run)
    try:
        scopes = scopes_of(paths) if paths else _one_home_of(scopes_of(paths), run)
        results = [result for scope in scopes for result in _undo_in(scope, transaction, run, force=force)]
    except OSError as error:
        raise as_doctor_error(error) from None
    return report("undo", results, dry_run=dry_run)


class RunSummary(Struct, frozen=True):
    home: str
    run: int
    command: str
    time: str
    changes: int
    standing: int
    unreadable: int
    folder: str
    sessions: list[str]


def history(paths: Iterable[PathOrId]) -> list[RunSummary]:
    """The oldest first."""
    summaries = []
    for scope in scopes_of(paths):
        for run in reversed(list(records.runs(scope.home))):
            changes = scope.changes_in(run)
            if changes or run.unreadable:
                summary = RunSummary(
                    home=plain(scope.home),
                    run=run.number,
                    command=changes[0].command if changes else "",
                    time=changes[0].time if changes else "",
                    changes=len(changes),
                    standing=len([change for change in changes if change.stands()]),
                    unreadable=len(run.unreadable),
                    folder=plain(run.folder),
                    sessions=list(dict.fromkeys(change.session for change in changes if change.session)),
                )
                summaries.append(summary)
    return summaries
