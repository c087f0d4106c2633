"""The scheduled prompts of a home, which dsh keeps in one file from 0.2."""

from collections.abc import Callable, Collection
from pathlib import Path

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json, dig
from sessiondoctor._store import files
from sessiondoctor._store.documents import text_of
from sessiondoctor._store.sidebar_data import SCHEDULES
from sessiondoctor._store.steps import Write

SCHEDULES_FILE = f"storages/{SCHEDULES}"


def _tasks_of(document: Json | None) -> Json | None:
    tasks = dig(document, "tables", "tasks")
    return tasks if isinstance(tasks, dict) else None


def merged_schedules(home: Path, other_home: Path, is_wanted: Callable[[str], bool]) -> bytes | None:
    """The home's file, with the other's tasks for the wanted sessions. None if it is damaged, or would be empty."""
    data = files.read_if_present(home / SCHEDULES_FILE)
    other = loads_object(files.read_if_present(other_home / SCHEDULES_FILE) or b"") or {}
    document = other | {"tables": {"tasks": {}}} if data is None else loads_object(data)
    if document is None or (tasks := _tasks_of(document)) is None:
        return None
    coming = {key: task for key, task in (_tasks_of(other) or {}).items() if is_wanted(str(dig(task, "sessionId")))}
    if coming.keys() <= tasks.keys() or document.get("unit") != other.get("unit"):
        return data
    tasks |= {key: task for key, task in coming.items() if key not in tasks}
    return text_of(document)


def restoring_schedules(home: Path, backup: Path, session_ids: Collection[str]) -> list[Write]:
    path, data = home / SCHEDULES_FILE, merged_schedules(home, backup, session_ids.__contains__)
    before = files.hash_of(path)
    return [Write("schedules", path, data, before)] if data is not None and files.sha256(data) != before else []
