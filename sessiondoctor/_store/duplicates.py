"""Which entry of a store stands for each session, where several have its id."""

from collections import defaultdict
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from msgspec import Struct

from sessiondoctor._codec.values import Json
from sessiondoctor._errors import EXTERNAL
from sessiondoctor._store.files import size_of
from sessiondoctor._store.layout import folder_name, is_link, workspace_key
from sessiondoctor._store.listing import Folder, Store, peek_header
from sessiondoctor._store.reading import readable_lines


class Deduplicated(Struct, frozen=True):
    keepers: list[Folder]
    surplus: dict[Folder, Folder]  # each further folder of a session, with the one that stays
    flat_sessions: dict[Path, Json]  # logs outside any folder that are a session's only copy, with their headers


def is_in_place(store: Store, folder: Folder) -> bool:
    if folder.path.parts[-2:] == (workspace_key(folder.header.get("cwd")), folder_name(folder.header["id"])):
        return True
    proper = store.folder_for(folder.header)
    # A file system that ignores case has the folder under both spellings.
    return proper == folder.path or (
        proper not in store.folders and not is_link(proper) and proper.exists() and proper.samefile(folder.found_at)
    )


def _content(store: Store, folder: Folder) -> tuple[int, int]:
    with suppress(*EXTERNAL):
        return folder.current.version, len(readable_lines(folder.current.found_at, store.max_size))
    return folder.current.version, 0


def _keeper(store: Store, same_id: list[Folder]) -> Folder:
    """The one that dsh can open where it is; among equals, the one with the most in it."""
    candidates = [folder for folder in same_id if is_in_place(store, folder)]
    if not candidates:
        # With its own header unreadable, the log in the right place is not among those that have the id.
        occupant = store.folders.get(store.folder_for(same_id[0].header))
        if occupant and not occupant.header:
            return occupant
    candidates = candidates or same_id
    return candidates[0] if len(candidates) == 1 else max(candidates, key=partial(_content, store))


def _flat_sessions(store: Store) -> dict[Path, Json]:
    if not store.flat_files:
        return {}
    found, taken = {}, {folder.id for folder in store.folders.values()}
    for path in sorted(store.flat_files, key=size_of, reverse=True):
        if (header := peek_header(path)) and header["id"] not in taken:
            taken.add(header["id"])
            found[path] = header
    return found


@lru_cache(maxsize=1)
def deduplicated(store: Store) -> Deduplicated:
    by_id: dict[str, list[Folder]] = defaultdict(list)
    for folder in store.folders.values():
        if folder.header:
            by_id[folder.id].append(folder)
    surplus: dict[Folder, Folder] = {}
    for same_id in by_id.values():
        keeper = _keeper(store, same_id)
        surplus |= {folder: keeper for folder in same_id if folder is not keeper}
    for folder in store.folders.values():
        # dsh finds a session by its folder's name, so an unreadable twin blocks the good one.
        if not folder.header and not folder.error and (others := by_id.get(folder.id)):
            keeper = surplus.get(others[0], others[0])
            surplus |= {folder: keeper} if keeper is not folder else {}
    keepers = [folder for folder in store.folders.values() if folder not in surplus]
    return Deduplicated(keepers, surplus, _flat_sessions(store))
