"""Reads the journal back. A record is input like any other: it may be damaged, or made to mislead."""

import json
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msgspec import Struct

from sessiondoctor._codec.slices import Slices
from sessiondoctor._codec.values import MALFORMED, Json
from sessiondoctor._errors import DoctorError, as_doctor_error
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute
from sessiondoctor._store import files
from sessiondoctor._store.homes import distant_root_of, store_roots
from sessiondoctor._store.journal import DONE, NEWEST_VERSION, RECORD, UNDONE, backups, numbered_folders
from sessiondoctor._store.layout import LOG_NAME
from sessiondoctor._store.steps import Rename, Role, moved


class Wrote(NamedTuple):
    role: Role
    path: Path
    before: str | None
    after: str
    backup: Path | None
    enters: tuple[str, ...]
    made_from: tuple[Path, str] | None  # with the hash that it had

    def original(self) -> Slices:
        data = files.slices(self.backup) if self.backup and self.backup.exists() else None
        if data is None or files.sha256(data) != self.before:
            raise DoctorError(
                tr("the original {backup} is missing or damaged, so nothing was restored", backup=self.backup)
            )
        return data


class Change(Struct, frozen=True):
    """What one run did to one session."""

    home: Path
    run: int
    folder: Path
    command: str
    time: str
    session: str | None
    steps: list[Wrote | Rename]

    @property
    def main_steps(self) -> list[Wrote | Rename]:
        """Those that decide whether the change stands: dsh rewrites its caches and lists at any time."""
        return [step for step in self.steps if isinstance(step, Rename) or step.role == "log"] or self.steps

    @property
    def is_shared(self) -> bool:
        """Whether it only wrote files that several of the run's sessions use."""
        return self.session is None and all(isinstance(step, Wrote) and step.role != "log" for step in self.steps)

    @property
    def files(self) -> list[Wrote]:
        return [step for step in self.steps if isinstance(step, Wrote)]

    @property
    def logs(self) -> list[Wrote]:
        return [step for step in self.files if step.role == "log"]

    @property
    def attachments(self) -> list[Wrote]:
        return [step for step in self.files if step.role == "attachment"]

    @property
    def is_finished(self) -> bool:
        return (self.folder / DONE).exists()

    @property
    def is_undone(self) -> bool:
        return (self.folder / UNDONE).exists()

    def now_at(self, step: Wrote | Rename) -> Path:
        """Where a step's file is now, given which of the change's moves have been made and not yet taken back."""
        path = step.destination if isinstance(step, Rename) else step.path
        position = self.steps.index(step)
        for later in self.steps[position + 1 :]:
            if isinstance(later, Rename) and not os.path.lexists(path):
                path = moved(path, later.path, later.destination)
        return self._without_earlier_moves(path, position)

    def _without_earlier_moves(self, path: Path, position: int) -> Path:
        for earlier in reversed(self.steps[:position]):
            if isinstance(earlier, Rename) and not os.path.lexists(earlier.destination):
                path = moved(path, earlier.destination, earlier.path)
        return path

    def restored_at(self, step: Wrote) -> Path:
        """Where its original is to be written. If the folder that the change moved is gone, that is the old place."""
        return self._without_earlier_moves(step.path, self.steps.index(step))

    def stands(self) -> bool:
        """False once it is undone, and for a run that was stopped before it changed anything."""
        if self.is_undone:
            return False
        finished = self.is_finished
        for step in self.main_steps:
            if isinstance(step, Rename):
                if os.path.lexists(self.now_at(step)) and (finished or not os.path.lexists(step.path)):
                    return True
                continue
            now = files.hash_of(self.now_at(step))
            is_a_deleted_log = now is None and step.role == "log"
            if now == step.after or (finished and (now != step.before or is_a_deleted_log)):
                return True
        # A new session's title is written before its log.
        return not finished and any(not step.before and files.hash_of(step.path) == step.after for step in self.files)


class Unreadable(NamedTuple):
    record: Path
    reason: str


class PastRun(NamedTuple):
    number: int
    folder: Path
    changes: list[Change]
    unreadable: list[Unreadable]


def _inside(base: Path, relative: str) -> Path:
    parts = PurePosixPath(relative).parts
    if not parts or relative.startswith("/") or ".." in parts or "\0" in relative:
        raise ValueError(relative)
    if os.name == "nt" and ("\\" in relative or ":" in relative):
        raise ValueError(relative)
    return base.joinpath(*parts)


def folder_of(role: str) -> str:
    """The only folder of a home in which a file with this role, other than a log, may lie."""
    return "attachments" if role == "attachment" else "storages"


def _path(home: Path, entry: Json, member: str) -> Path:
    """A record alone cannot lead outside the home: the home's profiles must name the store too."""
    if "store" not in entry:
        return _inside(home, entry[member])
    root = absolute(home / entry["store"])
    if root not in store_roots(home):
        raise DoctorError(tr("the run changed {root}, which is no longer a store of this home's profiles", root=root))
    path = _inside(root.parent, entry[member])
    if distant_root_of(path, home, [root]) is None:
        raise ValueError(entry[member])
    return path


def _step(home: Path, folder: Path, entry: Json) -> Wrote | Rename:
    path = _path(home, entry, "path")
    if entry["op"] == "move":
        return Rename(path, _path(home, entry, "to"))
    parts = PurePosixPath(entry["path"]).parts
    is_log = len(parts) == 4 and LOG_NAME.fullmatch(parts[3])
    if entry["op"] != "write" or not (is_log if entry["role"] == "log" else parts[0] == folder_of(entry["role"])):
        raise ValueError(entry["path"])
    backup = None if entry["before"] is None else _inside(folder, entry["backup"])
    enters = (entry["enters"], *entry.get("also_enters", ())) if entry.get("enters") else ()
    source = entry.get("made_from")
    made_from = (Path(source["path"]), str(source["sha256"])) if source else None
    return Wrote(entry["role"], path, entry["before"], entry["after"], backup, tuple(map(str, enters)), made_from)


def _change(home: Path, run: int, folder: Path) -> Change | Unreadable | None:
    path = folder / RECORD
    try:
        if (text := files.read_if_present(path)) is None:
            return None  # stopped before it was recorded, so before anything was changed
        record = json.loads(text)
        if record["version"] > NEWEST_VERSION:
            return Unreadable(path, tr("{path} was written by a newer sessiondoctor; upgrade to undo it", path=path))
        steps = [_step(home, folder, entry) for entry in record["steps"]]
        session = None if record["session"] is None else str(record["session"])
        return Change(home, run, folder, str(record["command"]), str(record["time"]), session, steps) if steps else None
    except (OSError, DoctorError) as error:
        return Unreadable(path, str(as_doctor_error(error)))
    except (ValueError, RecursionError, *MALFORMED):
        return Unreadable(path, tr("{path} is damaged, or names a place outside the store", path=path))


def runs(home: Path) -> Iterator[PastRun]:
    """The newest first."""
    for number, folder in reversed(numbered_folders(backups(home))):
        found = [_change(home, number, change) for _, change in numbered_folders(folder)]
        changes = [change for change in found if isinstance(change, Change)]
        yield PastRun(number, folder, changes, [record for record in found if isinstance(record, Unreadable)])
