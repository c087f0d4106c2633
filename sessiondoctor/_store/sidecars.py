"""dsh's files about sessions: the projection cache, and the sidebar's list of workspaces."""

import json
import os
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._log import Json, dig, objects
from sessiondoctor._store import files
from sessiondoctor._store.journal import Write
from sessiondoctor._store.layout import folder_name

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


def cache_for_fork(home: Path, header: Json, inherited: int) -> list[Write]:
    """Without a record the sidebar shows a session untitled until it is opened."""
    document, _ = _load(_cache_path(home, header["parentSession"]))
    path = _cache_path(home, header["id"])
    if not isinstance(identity := dig(document, "record", "identity"), dict) or path.exists():
        return []
    identity.update(createdAt=header["createdAt"], isSeeded=True, inheritedEventCount=inherited)
    _reset(document["record"], None)
    return [Write("cache", path, _text(document))]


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

    def _record_for(self, cwd: str) -> Json | None:
        path = os.path.realpath(cwd) if os.path.isdir(cwd) else cwd
        record = next((record for record in self._records if record.get("path") in (path, cwd)), None)
        order = dig(self._document, "global", "workspaceIds")
        if record is None and os.path.isdir(cwd) and isinstance(order, list):
            now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
            record = {"path": path, "title": os.path.basename(path) or path, "sessionIds": []}
            record |= {"createdAt": now, "updatedAt": now}
            order.append(str(uuid.uuid5(uuid.NAMESPACE_URL, ascii(path))))
            self._document["tables"]["workspaces"][order[-1]] = record
        return record

    def entering(self, session_id: str, cwd: str | None, beside: str | None = None) -> list[Write]:
        if not self.exists or session_id in self.listed:
            return []
        record = next((record for record in self._records if beside in record["sessionIds"]), None)
        record = record or (self._record_for(cwd) if cwd else None)
        if record is None:
            return []
        ids = record["sessionIds"]
        ids.insert(ids.index(beside) if beside in ids else 0, session_id)
        return [Write("workspaces", self._path, _text(self._document), self._digest, enters=session_id)]

    def leaving(self, session_id: str) -> list[Write]:
        if session_id not in self.listed:
            return []
        for record in self._records:
            record["sessionIds"] = [session for session in record["sessionIds"] if session != session_id]
        return [Write("workspaces", self._path, _text(self._document), self._digest)]
