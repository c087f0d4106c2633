"""Lists a store as dsh does: workspace folders, session folders, and the generations in each."""

import os
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec import reader
from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._errors import DoctorError
from sessiondoctor._log import Json
from sessiondoctor._store import files
from sessiondoctor._store.layout import KEY_NAME, LOG_NAME, default_home, folder_name, id_of_folder, workspace_key

_SIGNS_OF_A_HOME = ("attachments", "storages", "profiles", "settings.yaml")


class Generation(NamedTuple):
    path: Path
    version: int
    compressed: bool


def generations(folder: Path) -> list[Generation]:
    """Oldest first."""
    named = ((name, LOG_NAME.fullmatch(name)) for name in os.listdir(folder))
    found = [Generation(folder / name, int(match[1] or 0), bool(match[2])) for name, match in named if match]
    return sorted(found, key=lambda generation: (generation.version, generation.compressed))


def first_object(path: Path) -> Json:
    with suppress(RecursionError), files.open_regular(path) as file:
        head = file.read(4096)
        return loads_object(reader.first_line(head)) or loads_object(reader.first_line(head + file.read(1 << 18))) or {}
    return {}


def _read_header(path: Path) -> Json:
    header = first_object(path)
    sound = header.get("type") == "session" and isinstance(header.get("id"), str) and header["id"]
    return header if sound and isinstance(header.get("cwd", ""), str) else {}


def peek_header(path: Path) -> Json:
    """Empty unless the file starts with a header that says where it belongs."""
    with suppress(OSError, DoctorError):
        return _read_header(path)
    return {}


@dataclass(eq=False)
class Folder:
    path: Path
    logs: list[Generation]
    store: "Store"
    error: OSError | DoctorError | None = None  # why its header could not be read

    @cached_property
    def current(self) -> Generation:
        """The one that dsh would open, once any stray is out of the way."""
        return [log for log in self.logs if log.compressed == self.store.compressed or self.is_foreign][-1]

    @property
    def is_foreign(self) -> bool:
        return all(log.compressed != self.store.compressed for log in self.logs)

    @cached_property
    def header(self) -> Json:
        try:
            return _read_header(self.current.path)
        except (OSError, DoctorError) as error:
            self.error = error
            return {}

    @property
    def id(self) -> str:
        return self.header.get("id") or id_of_folder(self.path.name)


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.home = root.parent
        self.folders: list[Folder] = []
        self.flat_files: list[Path] = []
        self.unlistable: dict[Path, OSError] = {}
        for key in _entries(root):
            if key.is_dir():
                self._add_workspace(key)

    def _add_workspace(self, key: Path) -> None:
        try:
            for entry in _entries(key):
                if entry.is_dir():
                    self._add_session(entry)
                elif entry.name.endswith((".jsonl", ".jsonl.zstd")):
                    self.flat_files.append(entry)
        except OSError as error:
            self.unlistable[key] = error

    def _add_session(self, path: Path) -> None:
        try:
            if logs := generations(path):
                self.folders.append(Folder(path, logs, self))
        except OSError as error:
            self.unlistable[path] = error

    @cached_property
    def compressed(self) -> bool:
        """The profile that decides it is not ours to read, so the sessions vote. zstd is dsh's default."""
        votes = Counter(frozenset(log.compressed for log in folder.logs) for folder in self.folders)
        return votes[frozenset({True})] >= votes[frozenset({False})]

    @cached_property
    def is_in_a_home(self) -> bool:
        """Whether caches and attachments belong with these logs, or they are a bare copy."""
        lived_in = self.home == default_home() or any((self.home / name).exists() for name in _SIGNS_OF_A_HOME)
        return lived_in and self.root.name == "sessions"

    @cached_property
    def subagents(self) -> dict[str, list[Folder]]:
        children = defaultdict(list)
        for folder in self.folders:
            if folder.header.get("origin") == "subagent" and folder.path.name == folder_name(folder.id):
                children[str(folder.header.get("parentSession"))].append(folder)
        return dict(children)

    @cached_property
    def workspaces(self) -> dict[str, str]:
        """A key cannot be decoded, but a neighbour's header says which workspace it stands for."""
        cwds = (folder.header["cwd"] for folder in self.folders if "cwd" in folder.header)
        return {workspace_key(cwd): cwd for cwd in set(cwds)}

    def place_for(self, header: Json) -> Path:
        return self.root / workspace_key(header.get("cwd")) / folder_name(header["id"])


def _entries(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(os.listdir(folder))]


def is_store_root(folder: Path) -> bool:
    with suppress(OSError):
        if any(KEY_NAME.fullmatch(entry.name) and entry.is_dir() for entry in _entries(folder)):
            return True
        logs = folder.glob("*/*/session*.jsonl*") if folder.name == "sessions" else iter(())
        return any(
            log.parent.name == folder_name(peek_header(log).get("id", "")) and log.parts[-3] != "subagents"
            for log in logs
        )
    return False
