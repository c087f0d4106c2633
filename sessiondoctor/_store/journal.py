"""Carries out changes to a store, after recording them durably so that `undo` can take them back.

The records are a released format: see docs/safety.md before changing what is written here.
"""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from sessiondoctor._errors import DoctorError, InUse
from sessiondoctor._log import Json
from sessiondoctor._results import FileChange
from sessiondoctor._store import files
from sessiondoctor._store.layout import OWN_FOLDER

RECORD_VERSION = 1
RECORD, DONE, UNDONE = "record.json", "done", "undone"
_LATE_ROWS = "dsh wrote to the log during the repair, and its rows were kept; quit dsh, then run the command again"


class Write(NamedTuple):
    """`before` is the hash that the file must still have, or None if it must not exist."""

    role: Literal["log", "cache", "workspaces"]
    path: Path
    data: bytes
    before: str | None = None
    like: Path | None = None  # gives a new file its mode, owner and time
    enters: str | None = None  # the session that this adds to the list of workspaces


class Rename(NamedTuple):
    path: Path
    destination: Path


Step = Write | Rename


def backups(home: Path) -> Path:
    return home / OWN_FOLDER / "backups"


def numbered(folder: Path) -> Iterator[tuple[int, Path]]:
    names = os.listdir(folder) if folder.is_dir() else []
    return iter(sorted((int(name), folder / name) for name in names if re.fullmatch("[0-9]{4,9}", name)))


def receipt(step: Step) -> FileChange:
    if isinstance(step, Rename):
        return FileChange(path=str(step.path), moved_to=str(step.destination))
    return FileChange(path=str(step.path), sha256_before=step.before, sha256_after=files.sha256(step.data))


class Run:
    """One command's changes to one home. Its folder appears with the first of them. Call under the home's lock."""

    def __init__(self, home: Path, command: str, *, keep_originals: bool = True) -> None:
        self.home = home
        self._command = command
        self._keep_originals = keep_originals
        self._number: int | None = None
        self._changes = 0

    def _next_folder(self) -> Path:
        if self._number is None:
            files.make_folder(self.home / OWN_FOLDER)
            files.make_folder(backups(self.home))
            number = max((number for number, _ in numbered(backups(self.home))), default=0) + 1
            files.make_folder(backups(self.home) / f"{number:04}", exclusive=True)
            self._number = number
        self._changes += 1
        folder = backups(self.home) / f"{self._number:04}" / f"{self._changes:04}"
        files.make_folder(folder)
        return folder

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.home).as_posix()

    def _entry(self, step: Step, done: FileChange, folder: Path, index: int) -> Json:
        if isinstance(step, Rename):
            return {"op": "move", "path": self._relative(step.path), "to": self._relative(step.destination)}
        name = None
        if step.before is not None:
            original = files.read(step.path)
            if files.sha256(original) != step.before:
                raise InUse(files.CHANGED)
            name = step.path.name if step.role == "log" else f"{step.role}-{index}.json"
            files.put(folder / name, original)
        hashes = {"before": step.before, "after": done.sha256_after}
        entry = {"op": "write", "role": step.role, "path": self._relative(step.path), **hashes, "backup": name}
        return entry | ({"enters": step.enters} if step.enters else {})

    def _record(self, session_id: str | None, steps: Sequence[Step], folder: Path) -> list[FileChange]:
        receipts = list(map(receipt, steps))
        entries = [self._entry(step, receipts[index], folder, index) for index, step in enumerate(steps)]
        time = datetime.now(UTC).isoformat(timespec="seconds")
        record = {"version": RECORD_VERSION, "command": self._command, "time": time, "session": session_id}
        files.put(folder / RECORD, json.dumps(record | {"steps": entries}, indent=2).encode())
        return [
            replace(done, run=self._number, backup=str(folder / entry["backup"]) if entry.get("backup") else None)
            for done, entry in zip(receipts, entries, strict=True)
        ]

    def commit(
        self, session_id: str | None, steps: Sequence[Step], confirm: Callable[[], object] = tuple
    ) -> list[FileChange]:
        """`confirm` runs at the last moment before a new file appears."""
        if not self._keep_originals and not any(isinstance(step, Rename) for step in steps):
            for step in steps:
                _perform(step, confirm)
            return list(map(receipt, steps))
        folder = self._next_folder()
        receipts = self._record(session_id, steps, folder)
        for step in steps:
            _perform(step, confirm)
        with suppress(OSError):  # without it, undo tells by the hashes
            files.put(folder / DONE, b"")
        return receipts


def _perform(step: Step, confirm: Callable[[], object]) -> None:
    if isinstance(step, Rename):
        files.move(step.path, step.destination)
    elif step.before is None:
        files.make_folder(step.path.parent)
        try:
            files.create(step.path, step.data, step.like, confirm)
        except FileExistsError:
            raise DoctorError(f"{step.path} appeared meanwhile, and was left as it is") from None
    elif files.replace(step.path, step.data, step.before):
        raise InUse(_LATE_ROWS)
