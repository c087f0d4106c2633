"""The store to which each session of a backup, or of an agent, returns when it is imported."""

import os
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sessiondoctor._paths import absolute, plain
from sessiondoctor._store.backup_index import Index, StoreOrigin
from sessiondoctor._store.homes import backup_around, can_hold_a_store
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.layout import OTHER_STORES
from sessiondoctor._store.listing import Store
from sessiondoctor._store.noted_stores import NotedStore


class OwnStore(NamedTuple):
    home: Path
    root: Path
    to_note: NotedStore | None = None  # if the home does not know the store yet
    is_unseen_by_dsh: bool = False  # no profile names it, until the user's settings are back
    instead_of: str | None = None  # the store that is not on this machine


def _root_for(origin: StoreOrigin, index: Index, target: Inventory) -> Path | None:
    """The index is input. It leads outside the home only to a store that the home names, or that it had itself."""
    by_profile = (each.root for each in reversed(target.settings) if each.patch.parent.name == origin.profile)
    if "\0" in origin.root or ".." in PurePosixPath(origin.root.replace("\\", "/")).parts:
        return None
    root = absolute(target.home / origin.root)
    if root in target.homes_by_root:
        return root
    if named := next(filter(None, by_profile), None):
        return named
    if not os.path.isabs(origin.root):
        return root if target.home in root.parents and ":" not in origin.root and "\\" not in origin.root else None
    return root if index.home == plain(target.home) and can_hold_a_store(root) else None


def _agents_home_for(source: Store, top: Path, target: Inventory) -> Path:
    return target.home / source.home.relative_to(top) if source.home.is_relative_to(top) else target.home


def own_store_for(source: Store, named_homes: list[Path], target: Inventory) -> OwnStore:
    """`named_homes` are those that the user gave as a whole."""
    first, backup = OwnStore(target.home, target.first_root), backup_around(source.home)
    top = backup or next((home for home in named_homes if source.root.parent.parent == home / "agents"), None)
    if top is None or not source.root.is_relative_to(top):
        return first
    name, home = source.root.relative_to(top), _agents_home_for(source, top, target)
    index = Index.read(top)
    origin = index.stores.get(name.as_posix())
    if name.parts == ("sessions",):
        return first if origin is None or origin.is_first else OwnStore(home, home / "sessions")
    if name.parts[-2] != OTHER_STORES:
        of_an_agent = target.home / name
        is_known = of_an_agent in target.homes_by_root or home != target.home
        return OwnStore(
            target.homes_by_root.get(of_an_agent, home), of_an_agent, None if is_known else NotedStore(of_an_agent)
        )
    if origin is None or (root := _root_for(origin, index, target)) is None:
        return first._replace(instead_of=origin.root if origin else plain(source.root))
    is_named = any(each.root == root or each.spelling == origin.stands_for for each in target.settings)
    to_note = None if root in target.homes_by_root else NotedStore(root, origin.stands_for)
    return OwnStore(target.homes_by_root.get(root, home), root, to_note, not is_named and root != home / "sessions")
