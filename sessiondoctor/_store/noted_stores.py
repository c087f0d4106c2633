"""Stores of a home that no profile leads to: those that `backup --store` named, and those that a restore made."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec.jsjson import dumps, loads_object
from sessiondoctor._codec.values import string
from sessiondoctor._errors import DoctorError
from sessiondoctor._paths import absolute, plain
from sessiondoctor._store import files
from sessiondoctor._store.layout import OWN_FOLDER

NOTED_STORES = "stores"  # in the doctor's folder, with a JSON line for each


class NotedStore(NamedTuple):
    root: Path
    stands_for: str | None = None  # how a profile spells it


def spelling_of(root: Path, home: Path) -> str:
    """Relative where it can be, so that the home can be moved."""
    return root.relative_to(home).as_posix() if root.is_relative_to(home) else plain(root)


def noted_stores(home: Path) -> list[NotedStore]:
    with suppress(OSError, DoctorError):
        entries = filter(None, map(loads_object, files.read(home / OWN_FOLDER / NOTED_STORES).splitlines()))
        roots = ((string(entry.get("root")), string(entry.get("stands_for"))) for entry in entries)
        return [NotedStore(absolute(home / root), spelling) for root, spelling in roots if root and "\0" not in root]
    return []


def text_with(home: Path, added: Iterable[NotedStore]) -> bytes:
    """The file's new content."""
    by_root = {store.root: store for store in (*noted_stores(home), *added)}
    entries = ({"root": spelling_of(root, home), "stands_for": store.stands_for} for root, store in by_root.items())
    return b"".join(dumps(entry) + b"\n" for entry in entries)
