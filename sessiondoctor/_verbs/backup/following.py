"""Makes a backup follow what has left the home, so that a restore gives the home as it is now. It deletes nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from sessiondoctor._conversation.comparing import ALL_BUT_WHAT_WAS_SAID, missing_from
from sessiondoctor._errors import EXTERNAL
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._results import FileChange
from sessiondoctor._store import files
from sessiondoctor._store.backup_folder import BackupFolder, name_for_an_earlier_copy
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.layout import LOG_NAME, id_of_folder
from sessiondoctor._store.originals import Original
from sessiondoctor._store.reading import readable_lines
from sessiondoctor._store.removals import Removals
from sessiondoctor._store.superseded import PastWrites


def _by_folder(logs: Sequence[Original]) -> dict[str, list[str]]:
    """The names of the files in each folder."""
    found = defaultdict(list)
    for log in logs:
        folder, _, file = log.name.rpartition("/")
        found[folder].append(file)
    return dict(found)


def _store_of(session_folder: str) -> str:
    return session_folder.rsplit("/", 2)[0]


def _session_of(session_folder: str) -> str:
    return id_of_folder(session_folder.rpartition("/")[2])


class Follower:
    def __init__(
        self, backup: BackupFolder, inventory: Inventory, names: dict[Path, str], logs: Sequence[Original]
    ) -> None:
        """`names` are those of the home's stores in the backup."""
        self._backup, self._inventory, self._roots = backup, inventory, {name: root for root, name in names.items()}
        self._in_the_home = _by_folder(logs)
        self._past_writes, self._removals = cache(PastWrites), cache(Removals)
        self.stores_with_lost_sessions: set[str] = set()

    def _place_in_the_home(self, name: str) -> tuple[Path, Path] | None:
        """The home and the path of a log's original. None if the home no longer names its store."""
        store, *rest = name.rsplit("/", 3)
        root = self._roots.get(store)
        return (self._inventory.homes_by_root[root], root.joinpath(*rest)) if root else None

    def is_superseded(self, name: str, copy: Path) -> bool:
        place = self._place_in_the_home(name)
        return place is not None and self._past_writes(place[0]).has_superseded(copy, place[1])

    def _held(self) -> dict[str, list[str]]:
        """Only the folders of sessions: a log may also lie directly in a workspace's."""
        held = _by_folder([copy for copy in self._backup.held.values() if copy.is_a_log])
        stores = {*self._roots, *self._backup.index.stores}
        return {folder: names for folder, names in held.items() if folder.rpartition("/")[0] not in stores}

    def _was_taken_out(self, folder: str, names: list[str]) -> bool:
        """By `remove`, or by the undo of the run that made the session."""
        place = self._place_in_the_home(f"{folder}/log")
        if place is None or place[1].parents[2] in self._inventory.unread_roots:
            return False
        logs = [f"{folder}/{name}" for name in names if LOG_NAME.fullmatch(name)]
        is_undone = bool(logs) and all(self.is_superseded(log, self._backup.path_of(log)) for log in logs)
        return is_undone or self._removals(place[0]).has(_session_of(folder), place[1].parents[2])

    def _move(self, folder: str, names: list[str], new_folder: str) -> Iterator[FileChange]:
        for name in names:
            old, new = f"{folder}/{name}", f"{new_folder}/{name}"
            if new in self._backup.held:
                new = name_for_an_earlier_copy(new, files.hash_of(self._backup.path_of(old)) or "")
            yield self._backup.move_copy(old, new)

    def _follow_folders(self) -> Iterator[FileChange]:
        """A session's copies go along to its new workspace or store, or a restore could put it back in the old one."""
        held, by_id = self._held(), defaultdict(list)
        for folder in self._in_the_home:
            by_id[_session_of(folder)].append(folder)
        for folder, names in held.items():
            if folder in self._in_the_home:
                yield from (
                    [self._backup.mark(folder, is_removed=False)] if self._backup.is_marked_removed(folder) else []
                )
                continue
            others = by_id.get(_session_of(folder), [])
            moved_to = [other for other in others if _store_of(other) == _store_of(folder) or other not in held]
            if moved_to and not self._backup.is_marked_removed(folder):
                yield from self._move(folder, names, moved_to[0])
            elif self._backup.is_marked_removed(folder):
                continue
            elif self._was_taken_out(folder, names):
                yield self._backup.mark(folder, is_removed=True)
            else:
                self.stores_with_lost_sessions.add(_store_of(folder))

    def _says_nothing_more(self, name: str) -> bool:
        folder = name.rpartition("/")[0]
        place = self._place_in_the_home(name)
        with suppress(*EXTERNAL):
            logs = [place[1].with_name(file) for file in self._in_the_home[folder]] if place else []
            kept = (readable_lines(log, DECODED_BYTES) for log in logs)
            copy = readable_lines(self._backup.path_of(name), DECODED_BYTES)
            return not missing_from(kept, copy, accepting=ALL_BUT_WHAT_WAS_SAID)
        return False

    def _follow_generations(self) -> Iterator[FileChange]:
        """One that `undo` or `prune` took must not come back. One that may have been lost stays as it is."""
        for folder, names in self._held().items():
            gone = set(filter(LOG_NAME.fullmatch, names)).difference(self._in_the_home.get(folder, names))
            for name in (f"{folder}/{file}" for file in sorted(gone)):
                copy = self._backup.path_of(name)
                if self.is_superseded(name, copy) or self._says_nothing_more(name):
                    yield self._backup.move_copy(
                        name, name_for_an_earlier_copy(name, files.hash_of(copy) or "", is_superseded=True)
                    )

    def follow(self) -> list[FileChange]:
        return [*self._follow_folders(), *self._follow_generations()]
