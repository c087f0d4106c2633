"""What a store says about one of its logs: its name, its older generations, its subagents, its cache record."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec.values import Json, count, dig
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.catalog import Child
from sessiondoctor._formats.events import events_of_type
from sessiondoctor._formats.format import format_named
from sessiondoctor._store import caches
from sessiondoctor._store.destination import Destination
from sessiondoctor._store.layout import BRANCH_MARK, id_of_folder, workspace_key
from sessiondoctor._store.listing import Generation, generations, peek_header
from sessiondoctor._store.neighbours import Neighbours
from sessiondoctor._store.reading import readable_lines


class Relocation(NamedTuple):
    """For a session's only copy that dsh does not find: where it belongs, and where the original then goes."""

    belongs_at: Path
    retired_to: Path


class StoredLog(NamedTuple):
    home: Path
    in_a_home: bool  # or the store is a bare copy, with no caches or attachments
    generation: Generation
    max_size: int
    older: tuple[Path, ...] = ()
    copies: tuple[Path, ...] = ()  # under names that dsh ignores
    subagents: tuple[Path, ...] = ()  # their folders
    unreadable_subagents: frozenset[Path] = frozenset()  # those that dsh cannot open
    workspace: str | None = None
    relocation: Relocation | None = None
    neighbours: Neighbours | None = None

    @property
    def folder(self) -> Path:
        """The session's folder, whether or not the log is in it yet."""
        return (self.relocation.belongs_at if self.relocation else self.generation.path).parent

    @property
    def is_stray(self) -> bool:
        return self.relocation is not None

    @property
    def destination(self) -> Destination:
        """The store that it is in."""
        path = self.relocation.belongs_at if self.relocation else self.generation.path
        return Destination(self.home, self.folder.parents[1], self.in_a_home, path.suffix == ".zstd")

    def lines_of(self, other: Path) -> Sequence[bytes]:
        return readable_lines(other, self.max_size)

    def branches(self) -> list[Path]:
        """The logs of the sessions that were split off this one."""
        folders = sorted(self.folder.parent.glob(f"{self.folder.name}{BRANCH_MARK}*"))
        return [log.path for folder in folders if folder.is_dir() for log in generations(folder)[-1:]]

    def cached_title(self, session_id: str) -> str | None:
        with suppress(OSError, DoctorError):
            return caches.cached_title(self.home, session_id) if self.in_a_home else None
        return None

    def known_header(self) -> Json:
        """As much of a lost header as can be learned elsewhere; nothing unless the workspace is among it."""
        session_id = id_of_folder(self.folder.name)
        identity = caches.cached(self.home, session_id, "identity") if self.in_a_home else None
        known: Json = {"id": session_id, "cwd": dig(identity, "cwd") or self.workspace}
        if created := count(dig(identity, "createdAt")):
            known["createdAt"] = created
        log_format = format_named(self.generation.version)
        if log_format and log_format.has_seed_length and dig(identity, "isSeeded") is True:
            known["seedLength"] = count(dig(identity, "inheritedEventCount")) or 0
        for older in map(peek_header, self.older):
            kept = ("cwd", "createdAt", "parentSession", "origin", "delegationDepth")
            known |= {key: older[key] for key in kept if key in older}
        if not isinstance(known["cwd"], str):
            del known["cwd"]
        return known if workspace_key(known.get("cwd")) == self.folder.parent.name else {}

    def _child(self, folder: Path) -> Child:
        path = generations(folder)[-1].path
        header = peek_header(path)
        own: list[Json] = []
        with suppress(OSError, DoctorError):
            lines = [] if folder in self.unreadable_subagents else self.lines_of(path)
            inherited = count(header.get("seedLength")) or 0
            for event in events_of_type(lines, "session/end-seed", "subagent/descriptor"):
                if event["type"] == "session/end-seed":
                    own = [] if dig(event, "data", "inherited") is True else own
                elif (count(event.get("seq")) or 0) >= inherited:
                    own.append(event)
        descriptor = own[0].get("data") if len(own) == 1 else None
        return Child(header.get("id", folder.name), count(header.get("createdAt")), descriptor)

    def children(self) -> list[Child]:
        found = map(self._child, self.subagents)
        return list({child.id: child for child in found if child.created_at is not None}.values())
