"""What a home's `storages` say about its sessions, for an import from that home."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from sessiondoctor._errors import EXTERNAL
from sessiondoctor._store.documents import load
from sessiondoctor._store.workspaces import Choices, Workspaces

SCHEDULES = "schedule.json"
_NOT_LEFT_BEHIND = ("workspace.json", "session_projcache.json")  # the one comes along, and dsh rebuilds the other


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings_in(item)


class SidebarData:
    def __init__(self, home: Path) -> None:
        self._home = home

    @cached_property
    def _workspaces(self) -> Workspaces:
        return Workspaces.read(self._home)

    @cached_property
    def _strings_by_file(self) -> dict[str, set[str]]:
        found = {}
        for path in sorted(self._home.glob("storages/*.json")):
            if path.name not in _NOT_LEFT_BEHIND:
                with suppress(*EXTERNAL):
                    found[path.name] = set(_strings_in(load(path)[0]))
        return found

    def choices_for(self, session_id: str) -> Choices:
        return self._workspaces.choices_for(session_id)

    def files_that_name(self, session_id: str) -> list[str]:
        """Those that an import leaves behind. A list that dsh refuses is one of them."""
        named = [name for name, strings in self._strings_by_file.items() if session_id in strings]
        return [*named, "workspace.json"] if self._workspaces.is_broken else named
