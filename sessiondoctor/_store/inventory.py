"""The one answer to what a home holds. Each store is either read, or out of reach with a reason.

A store that cannot be seen never counts as empty. The facts about each store are in `listing`.
"""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from sessiondoctor._errors import OutOfReach, reason_for
from sessiondoctor._formats.format import NEWEST, TARGETS, Format, format_named
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._paths import plain
from sessiondoctor._store.homes import homes_by_root
from sessiondoctor._store.layout import OWN_FOLDER, id_of_folder, is_link, set_aside_path
from sessiondoctor._store.listing import Folder, Store
from sessiondoctor._store.noted_stores import NOTED_STORES, NotedStore, noted_stores
from sessiondoctor._store.profiles import StoreSetting, store_settings
from sessiondoctor._store.sqlite import databases


def _in_sqlite(path: Path) -> OutOfReach:
    reason = tr("dsh keeps sessions in SQLite there, which the doctor does not read; export them in dsh")
    return OutOfReach(path, "sqlite", reason)


def _unreadable(path: Path, error: OSError) -> OutOfReach:
    return OutOfReach(path, "unreadable", tr("it cannot be read: {reason}", reason=reason_for(error)))


def _unknown_root(setting: StoreSetting) -> OutOfReach:
    if setting.kind == "sqlite":
        return _in_sqlite(setting.patch)
    if setting.kind == "unreadable":
        return OutOfReach(setting.patch, "unreadable", tr("it cannot be read, and may name a store"))
    if setting.kind == "relative":
        reason = tr("it names the store {root}, which lies wherever dsh was started", root=setting.spelling)
        return OutOfReach(setting.patch, "relative", reason, setting.spelling)
    return OutOfReach(setting.patch, "computed", tr("it names a store by code that only dsh can run"), setting.spelling)


def why_unlistable(folder: Path) -> OutOfReach | None:
    """None also if there is no such folder."""
    try:
        os.scandir(folder).close()
    except (FileNotFoundError, NotADirectoryError):
        if not os.path.exists(folder) and is_link(folder):
            return OutOfReach(folder, "missing", tr("it is a link that leads nowhere; its disk may not be mounted"))
    except OSError as error:
        return _unreadable(folder, error)
    return None


def _why_not_read(root: Path, home: Path) -> OutOfReach | None:
    """dsh makes a store when it first needs it. So one that is absent from the home's own disk has no sessions yet."""
    inside = [folder for folder in (*reversed(root.parents), root) if home in folder.parents]
    if found := next(filter(None, map(why_unlistable, inside or [root])), None):
        return found
    if inside and not any(map(is_link, inside)):
        return None
    if not os.path.isdir(root):
        return OutOfReach(root, "missing", tr("the store is not there; its disk may not be mounted"))
    if not any(root.iterdir()) and not any(set_aside_path(root, root).glob("*/*")):
        return OutOfReach(root, "missing", tr("the store is empty; its disk may not be mounted"))
    return None


def _with_how_to_forget(place: OutOfReach, home: Path) -> OutOfReach:
    file = home / OWN_FOLDER / NOTED_STORES
    reason = tr("{reason}. If it is gone for good, delete its line in {file}", reason=place, file=file)
    return OutOfReach(place.path, place.kind, reason)


def sqlite_stores_at(root: Path) -> Iterator[OutOfReach]:
    return map(_in_sqlite, databases(root))


def parts_out_of_reach(store: Store) -> Iterator[OutOfReach]:
    """The places in a store that may hide sessions."""
    yield from (_unreadable(path, error) for path, error in store.unlistable.items())
    reason = tr("it is a link, and neither dsh nor the doctor looks behind one; put a copy of the folder in its place")
    yield from (OutOfReach(link, "link", reason) for link in store.links)


class Inventory:
    """It reads each fact when that is first asked for, and then keeps it."""

    def __init__(self, home: Path, max_size: int = DECODED_BYTES, told: Sequence[NotedStore] = ()) -> None:
        """`told` are stores that the user names now, and that the home may not have noted yet."""
        self.home, self._max_size, self._told = home, max_size, told
        self.homes_by_root = homes_by_root(home, [store.root for store in told])

    @property
    def homes(self) -> list[Path]:
        """The home itself, then those of its agents."""
        return list(dict.fromkeys([self.home, *self.homes_by_root.values()]))

    @property
    def first_root(self) -> Path:
        """Where the user looks for a new session. It may not exist."""
        return next(iter(self.homes_by_root))

    @cached_property
    def unread_roots(self) -> dict[Path, OutOfReach]:
        reasons = {root: _why_not_read(root, self.home) for root in self.homes_by_root}
        return {root: reason for root, reason in reasons.items() if reason}

    @cached_property
    def noted(self) -> list[NotedStore]:
        return [*(store for home in self.homes for store in noted_stores(home)), *self._told]

    @cached_property
    def settings(self) -> list[StoreSetting]:
        return [each for home in self.homes for in_a_patch in store_settings(home).values() for each in in_a_patch]

    @cached_property
    def roots(self) -> list[Path]:
        """Of the stores that exist and can be read."""
        return [root for root in self.homes_by_root if root not in self.unread_roots and root.is_dir()]

    @cached_property
    def stores(self) -> list[Store]:
        return [Store.read(self.homes_by_root[root], root, self._max_size) for root in self.roots]

    @property
    def folders(self) -> list[Folder]:
        """Of all sessions that can be seen. No log is read until a header is asked for."""
        return [folder for store in self.stores for folder in store.folders.values()]

    @cached_property
    def folders_by_id(self) -> dict[str, list[Folder]]:
        """By the id that the folder is named after. Two stores may have the same session."""
        found: dict[str, list[Folder]] = {}
        for folder in self.folders:
            found.setdefault(id_of_folder(folder.path.name), []).append(folder)
        return found

    def _stores_out_of_reach(self) -> Iterator[OutOfReach]:
        """A noted store takes the place of the one that it stands for: either may be where the disk is mounted now."""
        noted = {store.root: store for store in self.noted}
        located = {store.stands_for for store in noted.values()}
        read = {plain(root) for root in self.roots} | {noted[root].stands_for for root in self.roots if root in noted}
        for root, place in self.unread_roots.items():
            if root not in noted:
                yield from [place] if plain(root) not in read else []
            elif noted[root].stands_for not in set(map(plain, self.roots)):
                yield _with_how_to_forget(place, self.homes_by_root[root])
        unknown = (setting for setting in self.settings if setting.root is None)
        yield from (_unknown_root(setting) for setting in unknown if setting.spelling not in located)
        for parent in self.home / "agents", *(home / "profiles" for home in self.homes):
            yield from filter(None, map(why_unlistable, (parent, *sorted(parent.glob("*")))))
        for root in self.homes_by_root:
            yield from sqlite_stores_at(root)

    @cached_property
    def stores_out_of_reach(self) -> list[OutOfReach]:
        """Whole stores. Finding them lists no store."""
        return list({(each.path, each.spelling): each for each in self._stores_out_of_reach()}.values())

    @property
    def out_of_reach(self) -> list[OutOfReach]:
        """Whole stores, and parts of those that were read. Only if there is none are `folders` all that there are."""
        return [*self.stores_out_of_reach, *(part for store in self.stores for part in parts_out_of_reach(store))]

    def newest_format(self) -> Format:
        """That of the oldest dsh that reads every log."""
        newest = format_named(max((folder.current.version for folder in self.folders), default=None)) or NEWEST
        return next(target for target in TARGETS if target.reads(newest))
