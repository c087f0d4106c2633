"""`info`: what a bug report needs to know about a home. It reads files, and runs nothing."""

import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._paths import absolute
from sessiondoctor._store.files import size_of
from sessiondoctor._store.installations import Installation, installations, other_homes, sessions_in
from sessiondoctor._store.inventory import Store
from sessiondoctor._store.journal import backups, numbered_folders
from sessiondoctor._store.layout import OWN_FOLDER, default_home
from sessiondoctor._store.profiles import SecondCopy, second_copies
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.sqlite import databases


class FormatUse(NamedTuple):
    format: int
    sessions: int  # whose newest log has this format
    bytes: int  # of all logs in this format, older generations too


class Info(NamedTuple):
    home: Path
    has_store: bool
    compressed: bool
    sqlite_stores: list[Path]
    formats: list[FormatUse]
    attachment_bytes: int
    runs: int
    backup_bytes: int
    other_homes: dict[Path, int]  # with how many sessions each has
    installations: list[Installation]
    second_copies: list[SecondCopy]


def _bytes_under(folder: Path) -> int:
    return sum(size_of(Path(parent, name)) for parent, _, names in os.walk(folder) for name in names)


def _use_by_format(store: Store) -> list[FormatUse]:
    sessions = Counter(folder.current.version for folder in store.folders.values())
    sizes: Counter[int] = Counter()
    for folder in store.folders.values():
        for log in folder.logs:
            sizes[log.version] += size_of(log.path)
    return [FormatUse(number, sessions[number], sizes[number]) for number in sorted(sizes)]


def info(named_home: PathOrId | None) -> Info:
    home = absolute(named_home) if named_home else default_home()
    root = home / "sessions"
    store = Store.read(root, DECODED_BYTES) if root.is_dir() else Store(root, DECODED_BYTES)
    return Info(
        home=home,
        has_store=root.is_dir(),
        compressed=store.compressed,
        sqlite_stores=databases(root),
        formats=_use_by_format(store),
        attachment_bytes=_bytes_under(home / "attachments"),
        runs=len(numbered_folders(backups(home))),
        backup_bytes=_bytes_under(home / OWN_FOLDER),
        other_homes={other: sessions_in(other) for other in other_homes(home)},
        installations=installations(home),
        second_copies=list(second_copies(home)),
    )
