"""`info`: what a bug report needs to know about a home. It reads files, and runs nothing."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._errors import OutOfReach
from sessiondoctor._paths import absolute
from sessiondoctor._store import files
from sessiondoctor._store.files import size_of
from sessiondoctor._store.installations import Installation, installations, other_homes
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.journal import backups, numbered_folders
from sessiondoctor._store.last_backup import LastBackup, last_backup
from sessiondoctor._store.layout import OWN_FOLDER, default_home
from sessiondoctor._store.listing import Folder
from sessiondoctor._store.profiles import SecondCopy, second_copies
from sessiondoctor._store.selection import PathOrId


class FormatUse(NamedTuple):
    format: int
    sessions: int  # whose newest log has this format
    bytes: int  # of all logs in this format, older generations too


class Info(NamedTuple):
    home: Path
    has_store: bool
    compressed: bool
    out_of_reach: list[OutOfReach]
    formats: list[FormatUse]
    attachment_bytes: int
    runs: int
    backup_bytes: int
    other_homes: dict[Path, int]  # with how many sessions each has
    installations: list[Installation]
    second_copies: list[SecondCopy]
    last_backup: LastBackup | None


def _use_by_format(folders: list[Folder]) -> list[FormatUse]:
    sessions = Counter(folder.current.version for folder in folders)
    sizes: Counter[int] = Counter()
    for folder in folders:
        for log in folder.logs:
            sizes[log.version] += size_of(log.path)
    return [FormatUse(number, sessions[number], sizes[number]) for number in sorted(sizes)]


def info(named_home: PathOrId | None) -> Info:
    home = absolute(named_home) if named_home else default_home()
    inventory = Inventory(home)
    stores = inventory.stores
    return Info(
        home=home,
        has_store=bool(stores),
        compressed=stores[0].compressed if stores else True,
        out_of_reach=inventory.out_of_reach,
        formats=_use_by_format(inventory.folders),
        attachment_bytes=files.bytes_under(home / "attachments"),
        runs=len(numbered_folders(backups(home))),
        backup_bytes=files.bytes_under(home / OWN_FOLDER),
        other_homes={other: len(Inventory(other).folders) for other in other_homes(home)},
        installations=installations(home),
        second_copies=list(second_copies(home)),
        last_backup=last_backup(home),
    )
