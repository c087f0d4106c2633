"""The sidebar's list of workspaces, each with its sessions."""

import os
import uuid
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json, dig, objects, string
from sessiondoctor._formats.directories import Rehoming
from sessiondoctor._store import files
from sessiondoctor._store.documents import text_of
from sessiondoctor._store.steps import Write

LIST_FILE = "storages/workspace.json"


class Enter(NamedTuple):
    """Adds a session to the list. The file is shared, so its new bytes are worked out under the lock."""

    session: str
    cwd: str
    beside: str | None = None


def _title_for(path: str) -> str:
    return PureWindowsPath(path).name or path  # it takes both kinds of slash


class Workspaces:
    """Changes are made in memory, and `writes` turns them into a step."""

    def __init__(self, home: Path, data: bytes | None) -> None:
        self._path, self._data = home / LIST_FILE, data
        self._document = loads_object(data or b"") or {}
        table = dig(self._document, "tables", "workspaces")
        # Until it is initialised, dsh fills the list from the logs.
        self.exists = isinstance(table, dict) and dig(self._document, "global", "initialized") is True
        self.exists = self.exists and isinstance(dig(self._document, "global", "workspaceIds"), list)
        records = objects(list(table.values())) if self.exists else []
        records = [record for record in records if isinstance(record.get("sessionIds"), list)]
        self._by_path = {str(record.get("path")): record for record in reversed(records)}
        self._by_session = {str(session): record for record in records for session in record["sessionIds"]}
        archived = dig(self._document, "global", "archivedSessionIds")
        self._archived = set(map(str, archived)) if isinstance(archived, list) else set()
        self._entered: list[str] = []
        self._has_changed = False
        self._real_path = cache(lambda cwd: os.path.realpath(cwd) if os.path.isdir(cwd) else None)

    @classmethod
    def read(cls, home: Path) -> "Workspaces":
        return cls(home, files.read_if_present(home / LIST_FILE))

    def lists(self, session_id: str, cwd: str) -> bool:
        """dsh shows a session only under the real path of its folder."""
        if (record := self._by_session.get(session_id)) is None:
            return session_id in self._archived
        return self._real_path(cwd) is None or record.get("path") in (cwd, self._real_path(cwd))

    def can_list(self, cwd: str) -> bool:
        return self._real_path(cwd) is not None or cwd in self._by_path

    def _record_at(self, path: str, title: str | None = None) -> Json:
        if path not in self._by_path:
            now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
            record = {"path": path, "title": title or _title_for(path), "sessionIds": []}
            table = self._document["tables"]["workspaces"]
            workspace_id = str(uuid.uuid5(uuid.NAMESPACE_URL, ascii((path, sorted(table)))))
            self._document["global"]["workspaceIds"].append(workspace_id)
            table[workspace_id] = self._by_path[path] = record | {"createdAt": now, "updatedAt": now}
        return self._by_path[path]

    def _put(self, session_id: str, record: Json | None, at: int = 0) -> None:
        if earlier := self._by_session.pop(session_id, None):
            earlier["sessionIds"].remove(session_id)
        if record is not None:
            record["sessionIds"].insert(at, session_id)
            self._by_session[session_id] = record
            self._entered.append(session_id)
        self._has_changed = self._has_changed or earlier is not None or record is not None

    def enter(self, session_id: str, cwd: str, beside: str | None = None) -> None:
        if not self.exists or self.lists(session_id, cwd):
            return
        if beside in self._by_session and self.lists(beside, cwd):
            neighbours = self._by_session[beside]
            self._put(session_id, neighbours, neighbours["sessionIds"].index(beside))
        elif self.can_list(cwd):
            self._put(session_id, self._record_at(self._real_path(cwd) or cwd))

    def _remove(self, record: Json) -> None:
        table, state = self._document["tables"]["workspaces"], self._document["global"]
        workspace_id = next(key for key, other in table.items() if other is record)
        del table[workspace_id], self._by_path[record["path"]]
        state["workspaceIds"] = [other for other in state["workspaceIds"] if other != workspace_id]
        if state.get("defaultWorkspaceId") == workspace_id:
            del state["defaultWorkspaceId"]

    def rehome(self, rehoming: Rehoming, staying: Collection[str]) -> None:
        """A workspace that moves whole keeps its place in the sidebar, and a name that the user gave it."""
        for old, record in list(self._by_path.items()):
            if (cwd := rehoming.applied_to(old)) is None or (new := self._real_path(cwd) or cwd) == old:
                continue
            moving = [session for session in record["sessionIds"] if str(session) not in staying]
            if new not in self._by_path and moving == record["sessionIds"]:
                title = _title_for(new) if record.get("title") == _title_for(old) else record.get("title")
                record.update(path=new, title=title)
                self._by_path[new] = self._by_path.pop(old)
                self._entered += map(str, moving)
                self._has_changed = True
                continue
            for session in reversed(moving):
                self._put(str(session), self._record_at(new))
            if not record["sessionIds"]:
                self._remove(record)
                self._has_changed = True

    def put_back(self, session_ids: Iterable[str], earlier: "Workspaces") -> None:
        """List these sessions where an earlier version of the file did, and keep all else as it is now."""
        for session_id in session_ids if self.exists else ():
            was_in = earlier._by_session.get(session_id)
            self._put(session_id, was_in and self._record_at(str(was_in.get("path")), string(was_in.get("title"))))

    def writes(self) -> list[Write]:
        if not self._has_changed or self._data is None:
            return []
        entered = tuple(dict.fromkeys(self._entered))
        return [Write("workspaces", self._path, text_of(self._document), files.sha256(self._data), enters=entered)]


def entering(home: Path, entries: Iterable[Enter]) -> list[Write]:
    workspaces = Workspaces.read(home)
    for session_id, cwd, beside in entries:
        workspaces.enter(session_id, cwd, beside)
    return workspaces.writes()
