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
from sessiondoctor._paths import plain
from sessiondoctor._store import files
from sessiondoctor._store.homes import distant_root_of
from sessiondoctor._store.layout import OWN_FOLDER
from sessiondoctor._store.steps import Rename, Step, Write, before_steps

NEWEST_VERSION = 2  # a record has it only if a step names a store, which version 1 cannot
_LAST_RUN = "last-run"
RECORD, DONE, UNDONE = "record.json", "done", "undone"


def backups(home: Path) -> Path:
    return home / OWN_FOLDER / "backups"


def numbered_folders(folder: Path) -> list[tuple[int, Path]]:
    names = os.listdir(folder) if folder.is_dir() else []
    return sorted((int(name), folder / name) for name in names if re.fullmatch("[0-9]{4,9}", name))


def _hash_of_source(path: Path) -> str | None:
    """Standard input has none: it is gone once it has been read."""
    return files.hash_of(path) if path.is_absolute() else None


class Recorded(NamedTuple):
    run: int
    folder: Path
    backups: dict[int, Path]  # by the position of the step


class Journal:
    """One run's changes to one home. Its folder appears with the first of them. Call under the home's lock."""

    def __init__(self, home: Path, roots: Sequence[Path]) -> None:
        self._home, self._roots = home, roots
        self.run: int | None = None  # its number, once it has one
        self._changes = 0
        self._hash_of_source = cache(_hash_of_source)  # one archive may be the source of many logs

    def _start_run(self) -> int:
        files.make_folder(self._home / OWN_FOLDER)
        files.make_folder(backups(self._home))
        # Backups are the user's to delete. A number that was printed once must not come to mean another run.
        counter = self._home / OWN_FOLDER / _LAST_RUN
        counted = re.findall(rb"[0-9]{1,8}", files.read_if_present(counter) or b"")[:1]
        run = max([0, *map(int, counted), *(number for number, _ in numbered_folders(backups(self._home)))]) + 1
        files.put(counter, b"%d\n" % run)
        files.make_folder(backups(self._home) / f"{run:04}", exclusive=True)
        return run

    def _paths(self, step: Step) -> Json:
        """Relative to the home, so that it can be moved; or else to the folder above a store that lies elsewhere."""
        root = distant_root_of(step.path, self._home, self._roots)
        above = root.parent if root else self._home
        paths = {"path": step.path.relative_to(above).as_posix()}
        if isinstance(step, Rename):
            paths["to"] = step.destination.relative_to(above).as_posix()
        if root:
            paths["store"] = plain(root.relative_to(self._home) if root.is_relative_to(self._home) else root)
        return paths

    def _entry(self, step: Step, backup: Path | None) -> Json:
        if isinstance(step, Rename):
            return {"op": "move", **self._paths(step)}
        assert isinstance(step, Write)
        entry: Json = {"op": "write", "role": step.role, **self._paths(step), "before": step.before}
        entry |= {"after": files.sha256(step.data), "backup": backup.name if backup else None}
        if step.made_from:
            entry["made_from"] = {"path": str(step.made_from), "sha256": self._hash_of_source(step.made_from)}
        if step.enters:
            entry["enters"] = step.enters[0]
        if len(step.enters) > 1:
            entry["also_enters"] = step.enters[1:]
        return entry

    def record(self, command: str, session_id: str | None, steps: Sequence[Step]) -> Recorded:
        if self.run is None:
            self.run = self._start_run()
        self._changes += 1
        folder = backups(self._home) / f"{self.run:04}" / f"{self._changes:04}"
        files.make_folder(folder)
        kept = {}
        for index, step in enumerate(steps):
            if isinstance(step, Write) and step.before is not None:
                name = step.path.name if step.role == "log" else f"{step.role}-{index}.json"
                kept[index] = files.free_name(folder / name)
                files.copy(before_steps(step.path, steps[:index]), kept[index], step.before)
        entries = [self._entry(step, kept.get(index)) for index, step in enumerate(steps)]
        record = {
            "version": NEWEST_VERSION if any("store" in entry for entry in entries) else 1,
            "command": command,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "session": session_id,
            "steps": entries,
        }
        files.put(folder / RECORD, json.dumps(record, indent=2).encode())
        return Recorded(self.run, folder, kept)


Journals = dict[Path, Journal]  # of one run, by home
