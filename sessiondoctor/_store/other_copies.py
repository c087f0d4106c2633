"""Where other copies of a home's logs lie: in a backup, another home, an export, or the doctor's own backups."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sessiondoctor._errors import DoctorError
from sessiondoctor._paths import absolute
from sessiondoctor._store import files
from sessiondoctor._store.attachments import HomeImages
from sessiondoctor._store.files import size_of
from sessiondoctor._store.homes import folders_of, homes_by_root
from sessiondoctor._store.last_backup import LastBackup, last_backup, name_of_store
from sessiondoctor._store.layout import LOG_NAME, id_of_folder
from sessiondoctor._store.listing import log_files_in
from sessiondoctor._store.selection import Selection
from sessiondoctor._store.sources import Source, source_of_file
from sessiondoctor._store.stored_log import StoredLog

if TYPE_CHECKING:
    from sessiondoctor._store.superseded import PastWrites


def copies_by_id(selection: Selection) -> dict[str, tuple[Source, ...]]:
    """Every generation and every earlier copy."""
    found: dict[str, list[Source]] = defaultdict(list)
    for chosen in selection.stores.values():
        store = chosen.store
        for folder in filter(chosen.includes, {*store.folders, *store.renamed_logs}):
            session_id = store.folders[folder].id if folder in store.folders else id_of_folder(folder.name)
            found[session_id] += [
                source_of_file(store, path, session_id) for path in _newest_first(log_files_in(folder))
            ]
    for source in selection.loose:
        found[str(source.header().get("id"))].append(source)
    return {session_id: tuple(sources) for session_id, sources in found.items()}


class InTheBackup(NamedTuple):
    """What a home's note says about the copy of one log."""

    backup: LastBackup
    store: str  # the folder of the log's store in the backup
    size: int | None  # the most that it holds of the log. None if that is not known.


@lru_cache(maxsize=4)
def _last_backup(home: Path, listing: bytes) -> tuple[LastBackup, dict[str, int] | None] | None:
    """`listing` differs from one command to the next, so the note is read once in each."""
    with suppress(OSError, DoctorError):
        if backup := last_backup(home):
            return backup, backup.known_sizes()
    return None


def in_the_last_backup(stored: StoredLog) -> InTheBackup | None:
    """It does not look at the backup itself, which may be slow or away."""
    if stored.neighbours is None or (found := _last_backup(stored.home, stored.neighbours.listing)) is None:
        return None
    backup, sizes = found
    store = name_of_store(stored.neighbours.root, stored.home, backup.home)
    name = "/".join((store, *stored.generation.found_at.parts[-3:]))
    return InTheBackup(backup, store, None if sizes is None else sizes.get(name, 0))


def _newest_first(logs: Iterable[Path]) -> list[Path]:
    """The copies under dsh's own names come before the earlier ones."""
    return sorted(
        logs, key=lambda log: (LOG_NAME.fullmatch(log.name) is not None, files.modified_at(log)), reverse=True
    )


def copies_in_the_backup(noted: InTheBackup, session_id: str) -> list[Source]:
    """From the log's own store. If the session has changed its store since, from any."""
    with suppress(OSError):
        top = absolute(noted.backup.folder)
        homes = homes_by_root(top)
        for root in sorted(homes, key=lambda root: root != top / noted.store):
            if logs := [log for folder in folders_of(session_id, root) for log in log_files_in(folder)]:
                return [Source(log, size_of(log), images=HomeImages(homes[root])) for log in _newest_first(logs)]
    return []


@lru_cache(maxsize=4)
def _past_writes(home: Path, listing: bytes) -> "PastWrites":
    from sessiondoctor._store.superseded import PastWrites  # which a healthy scan does without

    return PastWrites(home)


def past_writes_for(stored: StoredLog) -> "PastWrites":
    """The records are read once in each command."""
    return _past_writes(stored.home, stored.neighbours.listing if stored.neighbours else os.urandom(8))
