"""Reads the journal back. A record is input like any other: it may be damaged, or made to mislead."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sessiondoctor._errors import DoctorError
from sessiondoctor._log import MALFORMED, Json
from sessiondoctor._store import files
from sessiondoctor._store.journal import DONE, RECORD, RECORD_VERSION, UNDONE, backups, numbered
from sessiondoctor._store.layout import LOG_NAME


class Wrote(NamedTuple):
    role: str
    path: Path
    before: str | None
    after: str
    backup: Path | None
    enters: str | None

    def original(self) -> bytes:
        data = files.read_if_present(self.backup) if self.backup else None
        if data is None or files.sha256(data) != self.before:
            raise DoctorError(f"the backup {self.backup} is missing or damaged, so nothing was restored")
        return data


class Moved(NamedTuple):
    path: Path
    destination: Path


@dataclass(frozen=True)
class Change:
    """What one run did to one session."""

    home: Path
    run: int
    folder: Path
    command: str
    time: str
    session: str | None
    steps: list[Wrote | Moved]

    @property
    def main_steps(self) -> list[Wrote | Moved]:
        """Those that decide whether the change stands: dsh rewrites its caches and lists at any time."""
        return [step for step in self.steps if isinstance(step, Moved) or step.role == "log"] or self.steps

    @property
    def is_undone(self) -> bool:
        return (self.folder / UNDONE).exists()

    def stands(self) -> bool:
        """False once it is undone, and for a run that was stopped before it changed anything."""
        if self.is_undone:
            return False
        finished = (self.folder / DONE).exists()
        for step in self.main_steps:
            if isinstance(step, Moved):
                if os.path.lexists(step.destination) and (finished or not os.path.lexists(step.path)):
                    return True
            elif (now := files.hash_of(step.path)) == step.after or (finished and now != step.before):
                return True
        return False


def _inside(base: Path, relative: str) -> Path:
    parts = PurePosixPath(relative).parts
    if not parts or relative.startswith("/") or ".." in parts or "\0" in relative:
        raise ValueError(relative)
    if os.name == "nt" and ("\\" in relative or ":" in relative):
        raise ValueError(relative)
    return base.joinpath(*parts)


def _step(home: Path, folder: Path, entry: Json) -> Wrote | Moved:
    path = _inside(home, entry["path"])
    if entry["op"] == "move":
        return Moved(path, _inside(home, entry["to"]))
    parts = path.relative_to(home).parts
    is_log = len(parts) == 4 and LOG_NAME.fullmatch(parts[3])
    if entry["op"] != "write" or not (is_log if entry["role"] == "log" else parts[0] == "storages"):
        raise ValueError(entry["path"])
    backup = None if entry["before"] is None else _inside(folder, entry["backup"])
    return Wrote(entry["role"], path, entry["before"], entry["after"], backup, entry.get("enters"))


def changes_of(home: Path, run: int, run_folder: Path) -> Iterator[Change]:
    for _, folder in numbered(run_folder):
        text = files.read_if_present(folder / RECORD)
        if text is None:
            continue  # stopped before it was recorded, so before anything was changed
        try:
            record = json.loads(text)
            if record["version"] > RECORD_VERSION:
                raise DoctorError(f"{folder / RECORD} was written by a newer sessiondoctor; upgrade to undo it")
            steps = [_step(home, folder, entry) for entry in record["steps"]]
            session = None if record["session"] is None else str(record["session"])
            yield Change(home, run, folder, str(record["command"]), str(record["time"]), session, steps)
        except (ValueError, RecursionError, *MALFORMED):
            raise DoctorError(f"{folder / RECORD} is damaged, or names a place outside the store") from None


def runs(home: Path) -> list[tuple[int, Path]]:
    return list(numbered(backups(home)))
