"""Where a session can still be read once `prune` has deleted it."""

from collections.abc import Collection, Iterator
from pathlib import Path

from sessiondoctor._codec.values import dig
from sessiondoctor._paths import absolute
from sessiondoctor._store.documents import load
from sessiondoctor._store.homes import backup_around
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.last_backup import last_backup
from sessiondoctor._store.listing import peek_header
from sessiondoctor._store.prunable import kept_caches, logs_kept_by_the_doctor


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
    caches = (path for home in inventory.homes for path in kept_caches(home))
    shared = (path for path in caches if _has_a_record_of(ids, path))
    copies = (path.parent for path in (*logs, *shared) if not any(parent in deleted for parent in path.parents))
    return list(dict.fromkeys([*_backups_that_hold(ids, inventory.home), *forks, *copies]))
