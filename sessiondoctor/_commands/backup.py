"""`backup`: brings a second home up to date. It takes none of dsh's locks, and so works while dsh runs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._errors import ChangedMeanwhile, DoctorError
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute
from sessiondoctor._results import FileChange, Report, SessionResult
from sessiondoctor._run.options import Progress
from sessiondoctor._run.results import FileResult, Result, report, result_at
from sessiondoctor._store.backup_folder import LAST_BACKUP, BackupFolder, Original, originals_in
from sessiondoctor._store.homes import store_roots
from sessiondoctor._store.layout import default_home, id_of_folder
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.sqlite import databases
from sessiondoctor._store.transaction import Transaction


class Backup(NamedTuple):
    report: Report  # of the files that were copied, or could not be
    folder: Path
    sessions: int  # that the home has
    copied_logs: int
    copied_attachments: int


def _copied(original: Original, home: Path, change: FileChange) -> SessionResult | FileResult:
    path = Path(original.path)
    if not original.is_a_log:
        return FileResult(path, home, outcome="updated", changes=(change,))
    result = result_at(path, home, None)
    return replace(result, id=id_of_folder(path.parent.name), outcome="updated", changes=(change,))


def _updates(
    backup: BackupFolder, home: Path, originals: list[Original], progress: Progress | None
) -> Iterator[tuple[Original, SessionResult | FileResult]]:
    """One file that cannot be read never stops the others."""
    total, done = sum(original.stamp[0] for original in originals), 0
    for original in originals:
        try:
            if change := backup.update(original):
                yield original, _copied(original, home, change)
        except ChangedMeanwhile:
            error = DoctorError(tr("it was rewritten while it was being copied; run the backup again"))
            yield original, FileResult(Path(original.path), home, error=error)
        except (OSError, DoctorError) as error:
            yield original, FileResult(Path(original.path), home, error=error)
        if progress:
            progress(done := done + original.stamp[0], total)


def _out_of_reach(home: Path, unreadable: dict[Path, OSError]) -> Iterator[FileResult]:
    yield from (FileResult(path, home, error=error) for path, error in unreadable.items())
    for path in dict.fromkeys(found for root in store_roots(home) for found in databases(root)):
        error = DoctorError(tr("it is dsh's SQLite store, which the doctor does not read; export its sessions in dsh"))
        yield FileResult(path, home, error=error)


def backup(
    named: PathOrId, progress: Progress | None = None, *, named_home: PathOrId | None = None, dry_run: bool = False
) -> Backup:
    home, unreadable = absolute(named_home) if named_home else default_home(), dict[Path, OSError]()
    folder = BackupFolder(absolute(named), home, dry_run=dry_run)
    originals = list({original.name: original for original in reversed(list(originals_in(home, unreadable)))}.values())
    originals.reverse()
    logs = [original for original in originals if original.is_a_log]
    if not logs and not unreadable:
        raise DoctorError(tr("there is no session in {home}, so nothing was backed up", home=home))
    transaction = Transaction("backup", dry_run=dry_run)
    with transaction.locked(folder.folder):
        folder.begin()
        moves = tuple(folder.follow_moves(logs))
        due = [original for original in originals if not folder.is_current(original)]
        updates = list(_updates(folder, home, due, progress))
        others = (*moves, *filter(None, [folder.update_the_list()]))
        note = folder.finish()
    with suppress(OSError, DoctorError):  # a home on a failing disk is worth a backup most of all
        transaction.note(home, LAST_BACKUP, note)
    results: list[Result] = [result for _, result in updates]
    results += _out_of_reach(home, unreadable)
    results += [FileResult(home, home, outcome="updated", changes=others)] if others else []
    copied = [original.is_a_log for original, result in updates if result.outcome == "updated"]
    sessions = len({original.name.rpartition("/")[0] for original in logs})
    return Backup(report("backup", results, dry_run=dry_run), folder.folder, sessions, sum(copied), copied.count(False))
