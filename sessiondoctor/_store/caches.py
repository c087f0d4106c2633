"""dsh's projection cache, from which the sidebar takes titles, and a resumed session its state."""

import os
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._formats.format import format_of
from sessiondoctor._store import files
from sessiondoctor._store.documents import load, text_of
from sessiondoctor._store.layout import folder_name
from sessiondoctor._store.steps import Write

# The sidebar has no other source for these two, and in both the last event wins, so replaying them is harmless.
_SIDEBAR_ROWS = ("title", "sessionListMetadata")
_SHARED_CACHE = "storages/session_projcache.json"


def _cache_path(home: Path, session_id: str) -> Path:
    return home / "storages/session_projcache/sessions" / f"{folder_name(session_id)[:250]}.json"


def cached(home: Path, session_id: str, *path: str) -> Any:
    return dig(load(_cache_path(home, session_id))[0], "record", *path)


def cached_title(home: Path, session_id: str) -> str | None:
    return string(cached(home, session_id, "rows", "title", "val"))


def _reset(record: Any, identity: Json) -> bool:
    rows = dig(record, "rows")
    if not isinstance(rows, dict):
        return False
    before = dumps(record)
    record["rows"] = {key: rows[key] | {"seq": -1} for key in _SIDEBAR_ROWS if isinstance(rows.get(key), dict)}
    for key, value in identity.items():
        if value is not None and dig(record, "identity", key) is not None:
            record["identity"][key] = value
    return dumps(record) != before


def record_reset(
    home: Path, session_id: str, inherited: int | None = None, cwd: str | None = None, title: str | None = None
) -> list[Write]:
    """dsh matches the cache by seq alone; after an insertion it would apply events twice."""
    path = _cache_path(home, session_id)
    document, digest = load(path)
    has_changed = _reset(document.get("record"), {"inheritedEventCount": inherited, "cwd": cwd})
    if title and cached_title(home, session_id) not in (None, title):
        document["record"]["rows"]["title"]["val"], has_changed = title, True
    return [Write("cache", path, text_of(document), digest)] if has_changed else []


@lru_cache(maxsize=1)
def _records_in(path: Path, stamp: object) -> Json:
    records = dig(load(path)[0], "tables", "sessions")
    return records if isinstance(records, dict) else {}


def _shared_records(home: Path) -> Json:
    """Not to be changed. A run asks once for each session, and must not parse the file as often."""
    try:
        status = (home / _SHARED_CACHE).stat()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    return _records_in(home / _SHARED_CACHE, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def has_shared_cache(home: Path) -> bool:
    return os.path.lexists(home / _SHARED_CACHE)


def shared_cache_reset(home: Path, inherited: Mapping[str, int | None]) -> list[Write]:
    """The same in the one file of dsh 0.1.1, for each of these sessions."""
    records = _shared_records(home)
    if not any(_reset(deepcopy(records.get(name)), {"inheritedEventCount": inherited[name]}) for name in inherited):
        return []
    document, digest = load(home / _SHARED_CACHE)
    changed = [
        session_id
        for session_id, events in inherited.items()
        if _reset(dig(document, "tables", "sessions", session_id), {"inheritedEventCount": events})
    ]
    return [Write("cache", home / _SHARED_CACHE, text_of(document), digest)] if changed else []


def resets(home: Path, session_id: str, inherited: int | None = None, cwd: str | None = None) -> list[Write]:
    return record_reset(home, session_id, inherited, cwd) + shared_cache_reset(home, {session_id: inherited})


def is_cached_without_its_log(home: Path, session_id: str) -> bool:
    """Whether the home knows a session which its own store lacks. Then dsh was started with another store."""
    return _cache_path(home, session_id).exists() and not any(home.glob(f"sessions/*/{folder_name(session_id)}"))


def _new_record(header: Json, inherited: int, title: str | None, active: int | None) -> Json:
    log_format = format_of(header)
    identity = {} if log_format.has_seed_length else {"formatVersion": log_format.number}
    identity |= {key: header[key] for key in ("createdAt", "cwd") if key in header}
    identity |= {"isSeeded": header.get("isSeeded", "seedLength" in header), "inheritedEventCount": inherited}
    values = {"title": title, "sessionListMetadata": {"blank": False, "lastPromptAt": active}}
    return {"identity": identity, "rows": {name: {"ver": 1, "seq": -1, "val": value} for name, value in values.items()}}


def cache_for_new_session(
    home: Path, header: Json, inherited: int, title: str | None, active: int | None
) -> list[Write]:
    """Without a record the sidebar shows a session untitled until it is opened."""
    path, record = _cache_path(home, header["id"]), _new_record(header, inherited, title, active)
    data = text_of({"version": format_of(header).cache_version, "record": record})
    before = files.hash_of(path)  # a session that was deleted may have left one
    return [Write("cache", path, data, before)] if before != files.sha256(data) else []


def cache_for_migrated_session(
    home: Path, header: Json, inherited: int, title: str | None, active: int | None
) -> list[Write]:
    """dsh also takes the title from an older format's record, but not if the count of inherited events has changed."""
    session_id, shared = header["id"], _shared_records(home)
    # dsh imports the one file of 0.1.1 only while no session has a file of its own.
    awaits_import = bool(shared) and not any(_cache_path(home, session_id).parent.glob("*.json"))
    record = shared.get(session_id) if awaits_import else cached(home, session_id)
    shown = string(dig(record, "rows", "title", "val"))
    if (shown and not inherited) or not (title := title or shown):
        return []
    if not awaits_import:
        return cache_for_new_session(home, header, inherited, title, active)
    document, digest = load(home / _SHARED_CACHE)
    document["tables"]["sessions"][session_id] = _new_record(header, inherited, title, active)
    return [Write("cache", home / _SHARED_CACHE, text_of(document), digest)]


def shared_files_following(home: Path, new_cwd: Callable[[str, str], str | None]) -> list[Write]:
    """Old releases keep titles and feedback in one file for all sessions, and drop what names another workspace.

    `new_cwd` is given a session's id and the folder that the file names, and returns None for one that stays.
    """
    writes = []
    for name, member in (_SHARED_CACHE, "identity"), ("storages/message_feedback.json", "session"):
        document, digest = load(home / name)
        records, has_changed = dig(document, "tables", "sessions"), False
        if not isinstance(records, dict):
            continue
        for session_id, record in records.items():
            old = string(dig(record, member, "cwd"))
            if old and (cwd := new_cwd(session_id, old)) and cwd != old:
                record[member]["cwd"], has_changed = cwd, True
        if has_changed:
            writes.append(Write("cache", home / name, text_of(document), digest))
    return writes
