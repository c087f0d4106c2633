"""`doctor-backup.json`: what a backup folder knows of its copies. Losing it only costs a comparison of each file.

It is a released format: see docs/safety.md before changing what is written here.
"""

import math
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct, field

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._limits import MIB
from sessiondoctor._store.documents import load
from sessiondoctor._store.layout import BACKUP_INDEX

RUNS_TO_CHECK_ALL = 30
_FEW_FILES, _FEW_BYTES = 200, 64 * MIB  # as much is reread in any run, since it takes a moment


class Copy(Struct, array_like=True):
    size: int
    sha256: str
    checked: int  # the run that last read it


class StoreOrigin(Struct):
    root: str  # relative to the home, if it lies in it
    is_first: bool = False  # new sessions went there
    profile: str | None = None  # whose patch named it
    stands_for: str | None = None  # how a profile spelled it, if the user had to say where it is


class Index(Struct):
    home: str | None = None
    runs: int = 0
    stores: dict[str, StoreOrigin] = field(default_factory=dict)  # by their folders in the backup
    files: dict[str, list[int]] = field(default_factory=dict)  # the stamp of each original that was copied whole
    copies: dict[str, Copy] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Index":
        try:
            return msgspec.convert(load(folder / BACKUP_INDEX)[0], cls)
        except (msgspec.ValidationError, UnicodeError):
            return cls()

    def as_text(self) -> bytes:
        return dumps(msgspec.to_builtins(self))

    def due_for_a_check(self, sizes: Mapping[str, int]) -> list[str]:
        """Among the copies of these sizes: those that were read longest ago."""
        checked = {name: self.copies[name].checked if name in self.copies else 0 for name in sizes}
        share, due, size = math.ceil(len(sizes) / RUNS_TO_CHECK_ALL), [], 0
        for nth, name in enumerate(sorted(sizes, key=checked.__getitem__)):
            size += sizes[name]
            is_overdue = self.runs - checked[name] >= RUNS_TO_CHECK_ALL
            if nth >= share and not is_overdue and (nth >= _FEW_FILES or size > _FEW_BYTES):
                break
            due.append(name)
        return due
