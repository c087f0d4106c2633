"""The files of a home that belong in a backup. A backup folder is laid out as a home, so this lists its copies too."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._store.attachments import FOLDERS_OF_ATTACHMENTS
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.layout import LOG_SUFFIXES, is_a_renamed_log


class Original(NamedTuple):
    """Plain strings, since a run that finds nothing new does little but make these."""

    path: str
    name: str  # its path in the backup
    stamp: list[int]  # changes whenever the file is written
    is_a_log: bool

    @property
    def size(self) -> int:
        return self.stamp[0]


def _is_wanted(name: str, *, is_a_log: bool) -> bool:
    if name.endswith((".tmp", ".lock")):
        return False
    return not is_a_log or name.endswith(LOG_SUFFIXES) or is_a_renamed_log(name) or ".earlier-" in name


def _files_under(
    folder: str, name: str, depth: int, is_a_log: bool, unreadable: dict[Path, OSError]
) -> Iterator[Original]:
    """As for dsh, a link to a folder leads nowhere in a store, and is followed among the attachments."""
    try:
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
    except FileNotFoundError:
        return
    except OSError as error:
        unreadable[Path(folder)] = error
        return
    for entry in entries:
        try:
            if entry.is_dir(follow_symlinks=not is_a_log):
                if depth:
                    yield from _files_under(entry.path, f"{name}/{entry.name}", depth - 1, is_a_log, unreadable)
            elif _is_wanted(entry.name, is_a_log=is_a_log):
                facts = entry.stat()
                yield Original(
                    entry.path, f"{name}/{entry.name}", [facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns], is_a_log
                )
        except OSError as error:
            if os.path.lexists(entry.path):
                unreadable[Path(entry.path)] = error


def originals_in(inventory: Inventory, names: dict[Path, str], unreadable: dict[Path, OSError]) -> Iterator[Original]:
    """`names` are those of the stores in the backup. Attachments come last, so none that a log cites is missed."""
    for root in inventory.roots:
        yield from _files_under(str(root), names[root], 2, True, unreadable)
    for folder in (home / name for home in inventory.homes for name in FOLDERS_OF_ATTACHMENTS):
        yield from _files_under(str(folder), folder.relative_to(inventory.home).as_posix(), 3, False, unreadable)
