"""Where other copies of a home's logs lie: in a backup, another home, an export, or the doctor's own backups."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from sessiondoctor._codec.values import dig
from sessiondoctor._errors import DoctorError
from sessiondoctor._paths import absolute
from sessiondoctor._store import records
from sessiondoctor._store.attachments import HomeImages
from sessiondoctor._store.documents import load
from sessiondoctor._store.files import size_of
from sessiondoctor._store.homes import backup_around, folders_of
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.journal import backups
from sessiondoctor._store.last_backup import last_backup
from sessiondoctor._store.layout import id_of_folder
from sessiondoctor._store.listing import log_files_in, peek_header
from sessiondoctor._store.prunable import logs_kept_by_the_doctor
from sessiondoctor._store.selection import Selection
from sessiondoctor._store.sources import Source, source_of_file


def copies_by_id(selection: Selection) -> dict[str, tuple[Source, ...]]:
    """Every generation and every earlier copy."""
    found: dict[str, list[Source]] = defaultdict(list)
    for chosen in selection.stores.values():
        store = chosen.store
        for folder in filter(chosen.includes, {*store.folders, *store.renamed_logs}):
            session_id = store.folders[folder].id if folder in store.folders else id_of_folder(folder.name)
            found[session_id] += [source_of_file(store, path, session_id) for path in log_files_in(folder)]
    for source in selection.loose:
        found[str(source.header().get("id"))].append(source)
    return {session_id: tuple(sources) for session_id, sources in found.items()}


def known_copies(home: Path, session_id: str) -> Iterator[tuple[Path, list[Source]]]:
    """Each with the folder to name with `--from`: the last backup, then the doctor's own backups, the newest first."""
    with suppress(OSError, DoctorError):
        if backup := last_backup(home):
            paths = (
                path for folder in folders_of(session_id, backup.folder / "sessions") for path in log_files_in(folder)
            )
            yield backup.folder, [Source(path, size_of(path), images=HomeImages(backup.folder)) for path in paths]
        for change in (change for run in records.runs(home) for change in run.changes if change.session == session_id):
            yield change.folder, [Source(path, size_of(path)) for path in log_files_in(change.folder)]


def _backups_that_hold(ids: Collection[str], home: Path) -> Iterator[Path]:
    """One that cannot be reached is named too, since it may."""
    backup = last_backup(home)
    for top in map(absolute, (backup.folder, *backup.other_folders) if backup else ()):
        if not backup_around(top):
            yield top
        by_id = Inventory(top).folders_by_id
        yield from (folder.path for session_id in sorted(ids) for folder in by_id.get(session_id, ()))


def _has_a_record_of(ids: Collection[str], shared_cache: Path) -> bool:
    document = load(shared_cache)[0]
    return any(dig(document, "tables", "sessions", session_id) for session_id in ids)


def places_that_still_hold(ids: Collection[str], inventory: Inventory, deleted: Collection[Path]) -> list[Path]:
    """Where these sessions can be read once they are deleted: backups, forks, and what the doctor keeps."""
    forks = (each.path for each in inventory.folders if each.id in ids or str(each.header.get("parentSession")) in ids)
    logs = (log for log in logs_kept_by_the_doctor(inventory) if peek_header(log).get("id") in ids)
    caches = (path for home in inventory.homes for path in backups(home).glob("*/*/cache-*.json"))
    shared = (path for path in caches if _has_a_record_of(ids, path))
    copies = (path.parent for path in (*logs, *shared) if not any(parent in deleted for parent in path.parents))
    return list(dict.fromkeys([*_backups_that_hold(ids, inventory.home), *forks, *copies]))
