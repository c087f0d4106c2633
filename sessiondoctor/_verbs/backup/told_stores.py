"""`backup --store`: which of the stores that are out of reach each named folder is."""

import os
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from sessiondoctor._errors import DoctorError, OutOfReach
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute
from sessiondoctor._store import files
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.listing import is_store_root
from sessiondoctor._store.noted_stores import NotedStore
from sessiondoctor._store.selection import PathOrId


def _last_names(spelling: str) -> tuple[str, ...]:
    return tuple(name for name in PureWindowsPath(spelling).parts if name not in ("..", "~"))  # with either slash


def _root_at(folder: Path, relative: Sequence[str]) -> Path:
    """The user may name the folder in which dsh was started. One that is not there is reported as out of reach."""
    candidates = (folder, folder / "sessions", *(absolute(os.path.join(folder, spelling)) for spelling in relative))
    if (root := next(filter(is_store_root, candidates), None)) or not files.has_entries(folder):
        return root or folder
    raise DoctorError(tr("{path} is no store of dsh: it has no folders of workspaces", path=folder))


def told_stores(named: Sequence[PathOrId], inventory: Inventory) -> list[NotedStore]:
    """A folder that ends like a relative root is that one. The others stand for the rest, in their order."""
    relative = [setting.spelling for setting in inventory.settings if setting.kind == "relative"]
    known = {files.real_path(root) for root in inventory.homes_by_root}
    roots = dict.fromkeys(_root_at(absolute(folder), relative) for folder in named)
    told, unmatched = [], []
    for root in (root for root in roots if files.real_path(root) not in known):
        if spelling := next(
            (each for each in relative if root.parts[-len(_last_names(each)) :] == _last_names(each)), None
        ):
            told.append(NotedStore(root, spelling))
        else:
            unmatched.append(root)
    located = {store.stands_for for store in told}
    places: list[OutOfReach] = [place for place in inventory.stores_out_of_reach if place.spelling not in located]
    kinds = ("computed", "relative", "missing")
    spellings = iter([place.spelling for kind in kinds for place in places if place.kind == kind])
    return told + [NotedStore(root, next(spellings, None)) for root in unmatched]
