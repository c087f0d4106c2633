"""dsh's files about sessions: the projection cache, and the sidebar's list of workspaces."""

import json
import os
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json, dig, objects, string
from sessiondoctor._formats.format import numbered
from sessiondoctor._store import files
from sessiondoctor._store.layout import folder_name
from sessiondoctor._store.steps import Write

# The sidebar has no other source for these two, and in both the last event wins, so replaying them is harmless.
_SIDEBAR_ROWS = ("title", "sessionListMetadata")


def _load(path: Path) -> tuple[Json, str | None]:
    data = files.read_if_present(path)
    return (loads_object(data) or {}, files.sha256(data)) if data is not None else ({}, None)


def _text(document: Json) -> bytes:
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")


def _cache_path(home: Path, session_id: str) -> Path:
    return home / "storages/session_projcache/sessions" / f"{folder_name(session_id)[:250]}.json"


def cached(home: Path, session_id: str, *path: str) -> Any:
    return dig(_load(_cache_path(home, session_id))[0], "record", *path)


def cached_title(home: Path, session_id: str) -> str | None:
    return string(cached(home, session_id, "rows", "title", "val"))


def _reset(record: Any, inherited: int | None) -> bool:
    rows = dig(record, "rows")
    if not isinstance(rows, dict):
        return False
    before = _text(record)
    record["rows"] = {key: rows[key] | {"seq": -1} for key in _SIDEBAR_ROWS if isinstance(rows.get(key), dict)}
    if inherited is not None and dig(record, "identity", "inheritedEventCount") is not None:
        record["identity"]["inheritedEventCount"] = inherited
    return _text(record) != before


def cache_resets(home: Path, session_id: str, inherited: int | None = None) -> list[Write]:
    """dsh matches the cache by seq alone; after an insertion it would apply events twice."""
    places = {
        _cache_path(home, session_id): ("record",),
        home / "storages/session_projcache.json": ("tables", "sessions", session_id),  # dsh 0.1.1
    }
    writes = []
    for path, inner in places.items():
        document, digest = _load(path)
        if _reset(dig(document, *inner), inherited):
            writes.append(Write("cache", path, _text(document), digest))
    return writes


def cache_for_new_session(
    home: Path, header: Json, inherited: int, title: str | None, active: int | None
) -> list[Write]:
    """Without a record the sidebar shows a session untitled until it is opened."""
    path, form = _cache_path(home, header["id"]), numbered(header["version"])
    if path.exists():
        return []
    identity = {} if form.has_seed_length else {"formatVersion": form.number}
    identity |= {key: header[key] for key in ("createdAt", "cwd") if key in header}
    identity |= {"isSeeded": header.get("isSeeded", "seedLength" in header), "inheritedEventCount": inherited}
    values = {"title": title, "sessionListMetadata": {"blank": False, "lastPromptAt": active}}
    rows = {name: {"ver": 1, "seq": -1, "val": value} for name, value in values.items()}
    document = {"version": form.cache_version, "record": {"identity": identity, "rows": rows}}
    return [Write("cache", path, _text(document))]


class Enter(NamedTuple):
    """Adds a session to the list of workspaces. The file is shared, so its new bytes are worked out under the lock."""

    session: str
    cwd: str


class Workspaces:
    def __init__(self, home: Path) -> None:
        self._path = home / "storages/workspace.json"
        self._document, self._digest = _load(self._path)
        table = dig(self._document, "tables", "workspaces")
        # Until it is initialised, dsh fills the list from the logs.
        self.exists = isinstance(table, dict) and dig(self._document, "global", "initialized") is not False
        records = objects(list(table.values())) if self.exists else []
        self._records = [record for record in records if isinstance(record.get("sessionIds"), list)]
        lists = [
            dig(self._document, "global", "archivedSessionIds"),
            *(record["sessionIds"] for record in self._records),
        ]
        self.listed = {str(session) for ids in lists if isinstance(ids, list) for session in ids}

    def _record_at(self, cwd: str) -> Json | None:
        spellings = cwd, os.path.realpath(cwd) if os.path.isdir(cwd) else cwd
        return next((record for record in self._records if record.get("path") in spellings), None)

    def can_list(self, cwd: str) -> bool:
        can_add = os.path.isdir(cwd) and isinstance(dig(self._document, "global", "workspaceIds"), list)
        return can_add or self._record_at(cwd) is not None

    def _new_record(self, cwd: str) -> Json:
        path = os.path.realpath(cwd)
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        record = {
            "path": path,
            "title": os.path.basename(path) or path,
            "sessionIds": [],
            "createdAt": now,
            "updatedAt": now,
        }
        workspace_id = str(uuid.uuid5(uuid.NAMESPACE_URL, ascii(path)))
        self._document["global"]["workspaceIds"].append(workspace_id)
        self._document["tables"]["workspaces"][workspace_id] = record
        return record

    def entering(self, session_ids: Sequence[str], cwd: str | None, beside: str | None = None) -> list[Write]:
        new_ids = tuple(session_id for session_id in session_ids if session_id not in self.listed)
        if not self.exists or not new_ids:
            return []
        record = next((record for record in self._records if beside in record["sessionIds"]), None)
        if record is None:
            if cwd is None or not self.can_list(cwd):
                return []
            record = self._record_at(cwd) or self._new_record(cwd)
        ids = record["sessionIds"]
        at = ids.index(beside) if beside in ids else 0
        ids[at:at] = new_ids
        return [Write("workspaces", self._path, _text(self._document), self._digest, enters=new_ids)]

    def leaving(self, session_ids: Sequence[str]) -> list[Write]:
        if self.listed.isdisjoint(session_ids):
            return []
        for record in self._records:
            record["sessionIds"] = [session for session in record["sessionIds"] if session not in session_ids]
        return [Write("workspaces", self._path, _text(self._document), self._digest)]
