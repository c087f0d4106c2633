"""The JSON files in which dsh keeps what it knows about sessions."""

import json
from pathlib import Path

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json
from sessiondoctor._store import files


def load(path: Path) -> tuple[Json, str | None]:
    """The document, which is empty if it cannot be parsed, and the file's hash."""
    data = files.read_if_present(path)
    return (loads_object(data) or {}, files.sha256(data)) if data is not None else ({}, None)


def text_of(document: Json) -> bytes:
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")
