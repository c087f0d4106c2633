"""`prune`: the only command that deletes for good. It plans all first, and deletes only if it is told to."""

import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._errors import ChangedMeanwhile, DoctorError, as_doctor_error
from sessiondoctor._language import tr
from sessiondoctor._results import FileChange, Report
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.prune_plan import old_generations, uncited_attachments
from sessiondoctor._run.results import FileResult, report
from sessiondoctor._store import files
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.layout import OWN_FOLDER, default_home
from sessiondoctor._store.listing import Store
from sessiondoctor._store.prunable import (
    PRUNED_SESSIONS,
    Prunable,
    files_that_may_cite,
    folders_of_runs_that_stay,
    old_runs,
)
from sessiondoctor._store.transaction import FAILURES, Transaction


class Prune(NamedTuple):
    report: Report
    deleted: list[Prunable]  # or, in a dry run, to be
    why_attachments_stay: str | None


def _generations(
    stores: list[Store], spared: set[Path], before: float, options: Options, progress: Progress | None
) -> Iterator[Prunable]:
    folders = [(store, folder) for store in stores for folder in store.folders.values() if len(folder.logs) > 1]
    total, done = sum(files.size_of(folder.current.path) for _, folder in folders), 0
    for store, folder in folders:
        if folder.path not in spared:
            yield from old_generations(store, folder, before, options)
        if progress:
            progress(done := done + files.size_of(folder.current.path), total)


def _deleted(transaction: Transaction, home: Path, item: Prunable) -> FileResult:
    try:
        transaction.delete_for_good(home, item.path, dict(item.based_on))
    except FAILURES as error:
        return FileResult(item.path, home, error=error)
    return FileResult(item.path, home, outcome="deleted", changes=(FileChange(path=str(item.path)),))


def _note_the_removed(transaction: Transaction, home: Path, going: list[Prunable]) -> None:
    if ids := {item.session for item in going if item.kind == "removed-session"}:
        earlier = files.read_if_present(home / OWN_FOLDER / PRUNED_SESSIONS) or b""
        added = "".join(f"{session}\n" for session in sorted(filter(None, ids)))
        transaction.note(home, PRUNED_SESSIONS, earlier + added.encode(errors="replace"))


def _attachments(home: Path, stores: list[Store], going: set[Path], before: float, options: Options) -> list[Prunable]:
    as_they_were = files_that_may_cite(home)
    found = uncited_attachments(home, stores, going, before, options)
    if found and files_that_may_cite(home) != as_they_were:
        raise ChangedMeanwhile
    return found


def prune(older_than: timedelta, options: Options, progress: Progress | None = None) -> Prune:
    home, before = default_home(), time.time() - older_than.total_seconds()
    if not files.is_folder(home):
        raise DoctorError(tr("{path} does not exist", path=home))
    transaction = Transaction("prune", dry_run=options.dry_run)
    with transaction.locked(home):
        stores = Inventory(home, options.max_size).stores
        going = list(old_runs(home, before))
        spared = folders_of_runs_that_stay(home, {item.path for item in going})
        going += _generations(stores, spared, before, options, progress)
        _note_the_removed(transaction, home, going)
        results = {item: _deleted(transaction, home, item) for item in going}

        # Only now, since whatever could not be deleted may still cite one.
        gone, why_they_stay = {item.path for item, result in results.items() if not result.error}, None
        try:
            attachments = _attachments(home, stores, gone, before, options)
        except (OSError, DoctorError) as error:
            attachments, why_they_stay = [], str(as_doctor_error(error))
        results |= {item: _deleted(transaction, home, item) for item in attachments}
    deleted = [item for item, result in results.items() if not result.error]
    return Prune(report("prune", results.values(), dry_run=options.dry_run), deleted, why_they_stay)
