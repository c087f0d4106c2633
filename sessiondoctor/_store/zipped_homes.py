"""A home in a ZIP file is unpacked into a private temporary folder, and so is read exactly as the folder would be."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._store import archives
from sessiondoctor._store.layout import (
    BACKUP_INDEX,
    KEY_NAME,
    LOCK_NAME,
    LOG_SUFFIXES,
    OWN_FOLDER,
    SIGNS_OF_A_HOME,
    is_a_renamed_log,
)
from sessiondoctor._store.profiles import PATCH

if TYPE_CHECKING:
    from zipfile import ZipInfo

_READ_IN_A_HOME = ("storages", "attachments", BACKUP_INDEX)
_DEEPEST_STORE = 3  # as in agents/NAME/sessions

Names = tuple[str, ...]


class Unpacked(Struct, frozen=True):
    """Where the entries of a ZIP file lie for the length of a command."""

    zip_file: Path
    top: Path

    def entry_of(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.top)).as_posix()


def _names(entry: ZipInfo) -> Names:
    return tuple(name for name in archives.names_of(entry) if name not in ("", "."))


def roots_in(entries: list[ZipInfo]) -> list[Names]:
    """The stores in an archive, each as the folders that lead to it."""
    roots: dict[Names, None] = {}
    for entry in entries:
        names = _names(entry)
        if len(names) < 3 or archives.is_never_a_log(entry) or not KEY_NAME.fullmatch(names[-3]):
            continue
        if names[-1].endswith(LOG_SUFFIXES) or is_a_renamed_log(names[-1]):
            roots[names[:-3]] = None
    return list(roots)


def _is_of(root: Names, names: Names) -> bool:
    """Whether the doctor reads this file in a store's home. Keys and settings are never unpacked."""
    if names[: len(root)] == root:
        return True
    homes = (root[:-depth] for depth in range(1, _DEEPEST_STORE + 1))
    in_homes = (names[len(home) :] for home in homes if names[: len(home)] == home and len(names) > len(home))
    return any(rest[0] in _READ_IN_A_HOME or rest[-1] == PATCH for rest in in_homes)


def _path_for(names: Names, top: Path) -> Path:
    path = top.joinpath(*names)
    if ".." in names or not path.is_relative_to(top) or (os.name == "nt" and ":" in "".join(names)):
        raise DoctorError(tr("the ZIP file has an entry that leads out of it: {name}", name="/".join(names)))
    return path


def files_of_homes(entries: list[ZipInfo], top: Path) -> dict[int, Path]:
    """The entries to unpack, by their positions, each with its place under `top`."""
    roots, found = roots_in(entries), {}
    for index, entry in enumerate(entries):
        names = _names(entry)
        if not entry.is_dir() and "__MACOSX" not in names and any(_is_of(root, names) for root in roots):
            found[index] = _path_for(names, top)
    return found


def unpack(archive: archives.Archive, entries: list[ZipInfo], top: Path) -> dict[int, Path]:
    paths = files_of_homes(entries, top)
    for index, path in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines(archives.chunks_of(archive, index))
        written = time.mktime((*entries[index].date_time, 0, 0, -1))
        os.utime(path, (written, written))
    signs = {(names[:depth], name) for names in map(_names, entries) for depth, name in enumerate(names)}
    for root in filter(None, roots_in(entries)):
        if any((root[:-1], name) in signs for name in SIGNS_OF_A_HOME):
            top.joinpath(*root[:-1], "storages").mkdir(exist_ok=True)  # or it would pass for a bare copy
    return paths


def _files_under(top: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(top):
        if Path(folder).name == OWN_FOLDER and "backups" in subfolders:
            subfolders.remove("backups")  # the ZIP file itself is the original
        yield from (Path(folder, name) for name in sorted(names))


def packed_again(
    archive: archives.Archive, unpacked: Unpacked, paths: Mapping[int, Path], others: Mapping[int, bytes]
) -> bytes:
    """The archive with what the unpacked files now hold, and with new bytes for some of its `others`."""
    now = {index: path.read_bytes() if path.is_file() else None for index, path in paths.items()}
    known = set(paths.values())
    new = (path for path in _files_under(unpacked.top) if path not in known and path.name != LOCK_NAME)
    return archives.rewrite(archive, {**others, **now}, {unpacked.entry_of(path): path.read_bytes() for path in new})
