"""Records a change durably before it is made, so that `undo` can take it back.

The records are a released format: see docs/safety.md before changing what is written here.
"""

import json
import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec.values import Json
from sessiondoctor._errors import ChangedMeanwhile
from sessiondoctor._store import files
from sessiondoctor._store.layout import OWN_FOLDER
from sessiondoctor._store.steps import Rename, Step, Write, before_steps

RECORD_VERSION = 1
RECORD, DONE, UNDONE = "record.json", "done", "undone"


def backups(home: Path) -> Path:
    return home / OWN_FOLDER / "backups"


def numbered_folders(folder: Path) -> list[tuple[int, Path]]:
    names = os.listdir(folder) if folder.is_dir() else []
    return sorted((int(name), folder / name) for name in names if re.fullmatch("[0-9]{4,9}", name))


class Recorded(NamedTuple):
    run: int
    folder: Path
    backups: dict[int, Path]  # by the position of the step


class Journal:
    """One command's changes to one home. Its folder appears with the first of them. Call under the home's lock."""

    def __init__(self, home: Path, command: str) -> None:
        self._home = home
        self._command = command
        self._run: int | None = None
        self._changes = 0
        self._hash_of_source = cache(files.hash_of)  # one archive may be the source of many logs

    def _start_run(self) -> int:
        files.make_folder(self._home / OWN_FOLDER)
        files.make_folder(backups(self._home))
        run = max((number for number, _ in numbered_folders(backups(self._home))), default=0) + 1
        files.make_folder(backups(self._home) / f"{run:04}", exclusive=True)
        return run

    def _relative(self, path: Path) -> str:
        return path.relative_to(self._home).as_posix()

    def _entry(self, step: Step, backup: Path | None) -> Json:
        if isinstance(step, Rename):
            return {"op": "move", "path": self._relative(step.path), "to": self._relative(step.destination)}
        assert isinstance(step, Write)
        entry: Json = {"op": "write", "role": step.role, "path": self._relative(step.path), "before": step.before}
        entry |= {"after": files.sha256(step.data), "backup": backup.name if backup else None}
        if step.made_from:
            entry["made_from"] = {"path": str(step.made_from), "sha256": self._hash_of_source(step.made_from)}
        if step.enters:
            entry["enters"] = step.enters[0]
        if step.enters[1:]:
            entry["also_enters"] = step.enters[1:]
        return entry

    def record(self, session_id: str | None, steps: Sequence[Step]) -> Recorded:
        if self._run is None:
            self._run = self._start_run()
        self._changes += 1
        folder = backups(self._home) / f"{self._run:04}" / f"{self._changes:04}"
        files.make_folder(folder)
        kept = {}
        for index, step in enumerate(steps):
            if isinstance(step, Write) and step.before is not None:
                original = files.slices(before_steps(step.path, steps[:index]))
                if files.sha256(original) != step.before:
                    raise ChangedMeanwhile
                name = step.path.name if step.role == "log" else f"{step.role}-{index}.json"
                kept[index] = files.free_name(folder / name)
                files.put(kept[index], original)
        record = {
            "version": RECORD_VERSION,
            "command": self._command,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "session": session_id,
            "steps": [self._entry(step, kept.get(index)) for index, step in enumerate(steps)],
        }
        files.put(folder / RECORD, json.dumps(record, indent=2).encode())
        return Recorded(self._run, folder, kept)
