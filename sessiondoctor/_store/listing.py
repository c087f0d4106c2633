"""Lists a store as dsh does: workspace folders, session folders, and the generations in each.

A `Store` can also stand for how things will be after some renames. Then `path` is where an entry will be, and
`found_at` is where it can be read now.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field, structs

from sessiondoctor._codec.values import Json
from sessiondoctor._errors import DoctorError
from sessiondoctor._store import files
from sessiondoctor._store.homes import store_roots
from sessiondoctor._store.layout import (
    KEY_NAME,
    LOG_NAME,
    LOG_SUFFIXES,
    folder_name,
    id_of_folder,
    is_a_renamed_log,
    is_link,
    workspace_key,
)
from sessiondoctor._store.profiles import asks_for_plain_logs
from sessiondoctor._store.recognising import HEAD_BYTES, first_object_in
from sessiondoctor._store.sqlite import Takeovers
from sessiondoctor._store.steps import Rename
from sessiondoctor._store.zipped_homes import Unpacked


class Generation(NamedTuple):
    path: Path
    version: int  # as its name says; it may be beyond the formats that we know
    compressed: bool
    found_at: Path


def _generation(path: Path, found_at: Path) -> Generation | None:
    match = LOG_NAME.fullmatch(path.name)
    return Generation(path, int(match[1] or 0), bool(match[2]), found_at) if match else None


def _oldest_first(logs: Iterable[Generation | None]) -> list[Generation]:
    return sorted(filter(None, logs), key=lambda log: (log.version, log.compressed))


def generations(folder: Path) -> list[Generation]:
    """Oldest first."""
    return _oldest_first(_generation(path, path) for path in _entries(folder))


def _first_object(path: Path) -> Json:
    with files.open_regular(path) as file:
        head = file.read(4096)
        return first_object_in(head) or first_object_in(head + file.read(HEAD_BYTES))


def _read_header(path: Path) -> Json:
    header = _first_object(path)
    sound = header.get("type") == "session" and isinstance(header.get("id"), str) and header["id"]
    return header if sound and isinstance(header.get("cwd", ""), str) else {}


def peek_header(path: Path) -> Json:
    """Empty unless the file starts with a header that says where it belongs."""
    with suppress(OSError, DoctorError):
        return _read_header(path)
    return {}


class Folder(Struct, eq=False, dict=True):
    path: Path
    found_at: Path
    logs: list[Generation]
    store_is_compressed: bool = True
    error: OSError | DoctorError | None = None  # why its header could not be read

    @cached_property
    def current(self) -> Generation:
        """The one that dsh would open, once every log has the store's compression."""
        return max(self.logs, key=lambda log: (log.version, log.compressed == self.store_is_compressed))

    @property
    def strays(self) -> list[Generation]:
        return [log for log in self.logs if log.compressed != self.store_is_compressed]

    @cached_property
    def header(self) -> Json:
        try:
            return _read_header(self.current.found_at)
        except (OSError, DoctorError) as error:
            self.error = error
            return {}

    @property
    def id(self) -> str:
        return self.header.get("id") or id_of_folder(self.path.name)


class Store(Struct, eq=False, dict=True):
    home: Path  # for a bare copy, the folder above the root
    root: Path
    max_size: int
    unpacked: Unpacked | None = None  # if it came out of a ZIP file
    is_bare: bool = False  # `home` is no home
    folders: dict[Path, Folder] = field(default_factory=dict)
    flat_files: list[Path] = field(default_factory=list)  # logs that lie directly in a workspace folder
    links: list[Path] = field(default_factory=list)  # to folders; dsh lists nothing behind them, nor do we
    renamed_logs: dict[Path, list[Path]] = field(default_factory=dict)  # by the folder that they are found in
    unlistable: dict[Path, OSError] = field(default_factory=dict)
    compressed: bool = True
    entered: frozenset[str] = frozenset()  # sessions that will have been added to the list of workspaces
    rewritten: dict[Path, bytes] = field(default_factory=dict)  # what files of the home will hold
    listing: bytes = field(default_factory=lambda: os.urandom(8))  # tells this reading of the store from any other
    _will_exist: dict[Path, bool] = field(default_factory=dict)

    @classmethod
    def read(
        cls, home: Path, root: Path, max_size: int, unpacked: Unpacked | None = None, *, is_bare: bool = False
    ) -> "Store":
        store = cls(home, root, max_size, unpacked, is_bare)
        for key in store._real_folders(_entries(root) if os.path.lexists(root) else []):
            try:
                store._add_workspace(key)
            except OSError as error:
                store.unlistable[key] = error
        kinds = {log.compressed for folder in store.folders.values() for log in folder.logs}
        store.compressed = kinds.pop() if len(kinds) == 1 else not asks_for_plain_logs(home, root)
        for folder in store.folders.values():
            folder.store_is_compressed = store.compressed
        return store

    def read_again(self) -> "Store":
        return Store.read(self.home, self.root, self.max_size, self.unpacked, is_bare=self.is_bare)

    def _real_folders(self, entries: list[Path]) -> Iterator[Path]:
        for entry in entries:
            if not is_link(entry):
                yield from [entry] if entry.is_dir() else []
            elif not os.path.isfile(entry):  # one that leads nowhere may lead to a disk that is not mounted
                self.links.append(entry)

    def _add_workspace(self, key: Path) -> None:
        entries = _entries(key)
        self.flat_files += (entry for entry in entries if entry.name.endswith(LOG_SUFFIXES) and not entry.is_dir())
        for path in self._real_folders(entries):
            try:
                names = _entries(path)
                if logs := _oldest_first(_generation(name, name) for name in names):
                    self.folders[path] = Folder(path, path, logs)
                if renamed := [name for name in names if is_a_renamed_log(name.name)]:
                    self.renamed_logs[path] = renamed
            except OSError as error:
                self.unlistable[path] = error

    @cached_property
    def is_in_a_home(self) -> bool:
        """Whether caches and attachments belong with these logs, or they are a bare copy."""
        return not self.is_bare and self.root in store_roots(self.home)

    @cached_property
    def in_sqlite(self) -> Takeovers:
        return Takeovers(self.root)

    @cached_property
    def subagents(self) -> dict[str, list[Folder]]:
        children = defaultdict(list)
        for folder in self.folders.values():
            if folder.header.get("origin") == "subagent" and folder.path.name == folder_name(folder.id):
                children[str(folder.header.get("parentSession"))].append(folder)
        return dict(children)

    def descendants(self, ids: Iterable[str]) -> list[Folder]:
        """The subagents of these sessions, and theirs."""
        found: dict[Folder, None] = {}
        parents = list(ids)
        while parents:
            children = [child for parent in parents for child in self.subagents.get(parent, ()) if child not in found]
            found |= dict.fromkeys(children)
            parents = [child.id for child in children]
        return list(found)

    @cached_property
    def workspaces(self) -> dict[str, str]:
        """A key cannot be decoded, but a neighbour's header says which workspace it stands for."""
        cwds = (folder.header["cwd"] for folder in self.folders.values() if "cwd" in folder.header)
        return {workspace_key(cwd): cwd for cwd in set(cwds)}

    def folder_for(self, header: Json) -> Path:
        return self.root / workspace_key(header.get("cwd")) / folder_name(header["id"])

    def exists(self, path: Path) -> bool:
        if path in self._will_exist:
            return self._will_exist[path]
        folder = self.folders.get(path.parent)
        return os.path.lexists(folder.found_at / path.name if folder else path)

    def content_of(self, path: Path) -> bytes | None:
        return self.rewritten.get(path) or (files.read_if_present(path) if self.exists(path) else None)

    def free_name(self, path: Path) -> Path:
        return files.free_name(path, self.exists)

    def after(self, renames: Iterable[Rename]) -> "Store":
        store = structs.replace(
            self, folders=copy(self.folders), flat_files=copy(self.flat_files), _will_exist=copy(self._will_exist)
        )
        for rename in renames:
            store._rename(*rename)
        return store

    def _rename(self, path: Path, destination: Path) -> None:
        self._will_exist |= {path: False, destination: True}
        if path in self.flat_files:
            self.flat_files.remove(path)
        elif path in self.renamed_logs.get(path.parent, ()):
            self.renamed_logs = self.renamed_logs | {
                path.parent: [log for log in self.renamed_logs[path.parent] if log != path]
            }
            logs = self.folders[path.parent].logs if path.parent in self.folders else []
            logs = _oldest_first([*logs, _generation(destination, path)])
            self.folders[path.parent] = Folder(path.parent, path.parent, logs, self.compressed)
        elif folder := self.folders.pop(path, None):
            if destination.parent.parent == self.root:
                logs = [log._replace(path=destination / log.path.name) for log in folder.logs]
                self.folders[destination] = structs.replace(folder, path=destination, logs=logs)
        elif folder := self.folders.get(path.parent):
            logs = _oldest_first(
                _generation(destination, log.found_at) if log.path == path else log for log in folder.logs
            )
            if logs:
                self.folders[folder.path] = structs.replace(folder, logs=logs, error=None)
            else:
                del self.folders[folder.path]


def _entries(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(os.listdir(folder))]


def logs_behind(link: Path, root: Path) -> list[Path]:
    """Those that dsh would list, if this link in a store were a folder."""
    found = link.glob("*/session*") if link.parent == root else link.glob("session*")
    return [log for log in found if LOG_NAME.fullmatch(log.name)]


def log_files_in(folder: Path) -> list[Path]:
    """Its generations, and the logs under names that dsh ignores. The folder may be gone."""
    found = sorted(folder.glob("session*"), reverse=True)
    return [path for path in found if LOG_NAME.fullmatch(path.name) or is_a_renamed_log(path.name)]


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
