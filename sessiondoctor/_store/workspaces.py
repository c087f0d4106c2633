"""The sidebar's list of workspaces, each with its sessions."""

import os
import uuid
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple, Self

from msgspec import Struct

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._formats.directories import FolderMove
from sessiondoctor._paths import plain
from sessiondoctor._store import files
from sessiondoctor._store.documents import text_of
from sessiondoctor._store.files import real_path
from sessiondoctor._store.steps import Step, Write

LIST_FILE = "storages/workspace.json"
UNIT_VERSION = 2
ARCHIVED, PINNED = "archivedSessionIds", "pinnedSessionIds"


class Choices(Struct, frozen=True):
    """What the user of a sidebar has chosen for a session."""

    workspace_title: str | None = None  # None for the one that dsh gives
    marks: tuple[str, ...] = ()  # ARCHIVED or PINNED


class Enter(NamedTuple):
    """Adds a session to the list. The file is shared, so its new bytes are worked out under the lock."""

    session: str
    cwd: str
    beside: str | None = None
    choices: Choices = Choices()
    leaves_the_archive: bool = False


StoreStep = Step | Enter  # what a cure of a store builds


def is_list_of_ids(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _can_be_edited(document: Json) -> bool:
    table, state = dig(document, "tables", "workspaces"), document.get("global")
    if not isinstance(table, dict) or not is_list_of_ids(dig(state, "workspaceIds")):
        return False
    has_marks = all(is_list_of_ids(document["global"].get(mark, [])) for mark in (ARCHIVED, PINNED))
    records = table.values()
    return has_marks and all(string(dig(each, "path")) and is_list_of_ids(each.get("sessionIds")) for each in records)


def _new_document() -> Json:
    """As it is not initialised, dsh adds every other session of the store when it starts."""
    state = {"initialized": False, "workspaceIds": [], ARCHIVED: []}
    return {"unit": {"name": "workspace", "version": UNIT_VERSION}, "global": state, "tables": {"workspaces": {}}}


def title_for(path: str) -> str:
    return PureWindowsPath(path).name or path  # it takes both kinds of slash


class Workspaces:
    """Changes are made in memory, and `writes` turns them into a step. A broken list is never changed."""

    def __init__(self, home: Path, data: bytes | None) -> None:
        self._path, self._data = home / LIST_FILE, data
        document = loads_object(data or b"") or {}
        if "global" in document and document["global"] is None and not dig(document, "tables", "workspaces"):
            document = _new_document()  # dsh has not got further than making the file
        self._is_sound = _can_be_edited(document)
        self.document = document if self._is_sound else _new_document()
        self._state: Json = self.document["global"]
        self._table: dict[str, Json] = self.document["tables"]["workspaces"]
        self._by_path: dict[str, Json] = {record["path"]: record for record in reversed(self._table.values())}
        self._by_session = {session: record for record in self._table.values() for session in record["sessionIds"]}
        self._marked = {mark: set(self._state.get(mark, ())) for mark in (ARCHIVED, PINNED)}
        self._entered: list[str] = []
        self._has_changed = False
        self._real_path = cache(lambda cwd: plain(real_path(cwd)) if os.path.isdir(cwd) else None)

    @classmethod
    def read(cls, home: Path) -> Self:
        return cls(home, files.read_if_present(home / LIST_FILE))

    @property
    def is_broken(self) -> bool:
        return self._data is not None and not self._is_sound

    @property
    def is_initialised(self) -> bool:
        """Until it is, dsh fills the list from the logs."""
        return self._state.get("initialized") is True

    def _knows(self, session_id: str) -> bool:
        return session_id in self._by_session or session_id in self._marked[ARCHIVED]

    def is_archived(self, session_id: str) -> bool:
        return session_id in self._marked[ARCHIVED]

    def is_under(self, session_id: str, cwd: str) -> bool:
        """dsh shows a session only under the real path of its folder."""
        record = self._by_session.get(session_id)
        return record is not None and record["path"] in (cwd, self._real_path(cwd))

    def lists(self, session_id: str, cwd: str) -> bool:
        """Whether entering it would gain nothing."""
        if session_id not in self._by_session:
            return session_id in self._marked[ARCHIVED]
        return self._real_path(cwd) is None or self.is_under(session_id, cwd)

    def can_list(self, cwd: str) -> bool:
        return self._real_path(cwd) is not None or cwd in self._by_path

    def choices_for(self, session_id: str) -> Choices:
        record = self._by_session.get(session_id, {})
        title = string(record.get("title"))
        marks = tuple(mark for mark, sessions in self._marked.items() if session_id in sessions)
        return Choices(title if title and title != title_for(record["path"]) else None, marks)

    def _free_key(self, path: str) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, ascii((path, sorted(self._table)))))

    def _add(self, key: str, record: Json, position: int) -> None:
        self._table[key] = self._by_path[record["path"]] = record
        self._by_session |= dict.fromkeys(record["sessionIds"], record)
        self._state["workspaceIds"].insert(position, key)

    def _record_at(self, path: str) -> Json:
        if path not in self._by_path:
            now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
            record = {"path": path, "title": title_for(path), "sessionIds": [], "createdAt": now, "updatedAt": now}
            self._add(self._free_key(path), record, len(self._state["workspaceIds"]))
        return self._by_path[path]

    def _key_of(self, record: Json) -> str:
        return next(key for key, other in self._table.items() if other is record)

    def _position_of(self, key: str) -> int:
        order: list[str] = self._state["workspaceIds"]
        return order.index(key) if key in order else len(order)

    def _remove(self, record: Json) -> None:
        key = self._key_of(record)
        del self._table[key]
        self._by_path.pop(record["path"], None)
        self._state["workspaceIds"] = [other for other in self._state["workspaceIds"] if other != key]
        if self._state.get("defaultWorkspaceId") == key:
            del self._state["defaultWorkspaceId"]
        self._has_changed = True

    def _put(self, session_id: str, record: Json | None, at: int = 0) -> None:
        if earlier := self._by_session.pop(session_id, None):
            earlier["sessionIds"].remove(session_id)
        if record is not None:
            record["sessionIds"].insert(at, session_id)
            self._by_session[session_id] = record
            self._entered.append(session_id)
        self._has_changed = self._has_changed or earlier is not None or record is not None

    def _adopt(self, session_id: str, cwd: str, choices: Choices) -> None:
        """A name that the user gave a workspace here stays."""
        if choices.workspace_title or self.can_list(cwd):
            record = self._record_at(self._real_path(cwd) or cwd)
            self._put(session_id, record)
            if choices.workspace_title and record.get("title") == title_for(record["path"]):
                record["title"] = choices.workspace_title
        self._give_marks(session_id, choices.marks)
        self._has_changed = True

    def _give_marks(self, session_id: str, marks: Iterable[str]) -> None:
        for mark in marks:
            if session_id not in self._marked[mark]:
                self._marked[mark].add(session_id)
                self._state.setdefault(mark, []).append(session_id)
                self._entered.append(session_id)
                self._has_changed = True

    def _take_mark(self, mark: str, session_ids: Iterable[str]) -> None:
        if unmarked := self._marked[mark].intersection(session_ids):
            self._marked[mark] -= unmarked
            self._state[mark] = [session for session in self._state[mark] if session not in unmarked]
            self._entered += sorted(unmarked)
            self._has_changed = True

    def leave(self, session_ids: Collection[str]) -> None:
        """Their workspaces stay, even if they are then empty."""
        listed = {session: self._by_session.pop(session) for session in session_ids if session in self._by_session}
        for record in {id(record): record for record in listed.values()}.values():
            record["sessionIds"] = [session for session in record["sessionIds"] if session not in listed]
            self._has_changed = True
        self._entered += listed
        for mark in self._marked:
            self._take_mark(mark, session_ids)

    def enter(self, entry: Enter) -> None:
        session_id, cwd, beside, choices, leaves_the_archive = entry
        if leaves_the_archive:
            self._take_mark(ARCHIVED, [session_id])
        if choices != Choices() and not self._knows(session_id):
            self._is_sound = self._is_sound or self._data is None
            self._adopt(session_id, cwd, choices)
        elif self.lists(session_id, cwd):
            return
        elif beside and beside in self._by_session and self.lists(beside, cwd):
            neighbours = self._by_session[beside]
            self._put(session_id, neighbours, neighbours["sessionIds"].index(beside))
        elif self.can_list(cwd):
            self._put(session_id, self._record_at(self._real_path(cwd) or cwd))

    def follow(self, move: FolderMove, staying: Collection[str]) -> None:
        """A workspace that moves whole keeps its place in the sidebar, and a name that the user gave it."""
        for old, record in list(self._by_path.items()):
            if (cwd := move.applied_to(old)) is None or (new := self._real_path(cwd) or cwd) == old:
                continue
            moving = [session for session in record["sessionIds"] if session not in staying]
            own_title = None if record.get("title") == title_for(old) else record.get("title")
            if new not in self._by_path and moving == record["sessionIds"]:
                record.update(path=new, title=own_title or title_for(new))
                self._by_path[new] = self._by_path.pop(old)
                self._entered += moving
                self._has_changed = True
                continue
            if moving and own_title and new not in self._by_path:
                self._record_at(new)["title"] = own_title
            for session in reversed(moving):
                self._put(session, self._record_at(new))
            if not record["sessionIds"]:
                self._remove(record)

    def writes(self) -> list[Write]:
        if not self._has_changed or not self._is_sound:
            return []
        before = None if self._data is None else files.sha256(self._data)
        entered = tuple(dict.fromkeys(self._entered))
        return [Write("workspaces", self._path, text_of(self.document), before, enters=entered)]


def leaving(home: Path, session_ids: Collection[str]) -> list[Write]:
    workspaces = Workspaces.read(home)
    workspaces.leave(session_ids)
    return workspaces.writes()


def entering(home: Path, entries: Iterable[Enter]) -> list[Write]:
    workspaces = Workspaces.read(home)
    for entry in entries:
        workspaces.enter(entry)
    return workspaces.writes()
