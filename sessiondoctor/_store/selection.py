"""The stores and logs that a command was asked to work on."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from sessiondoctor._errors import DoctorError, OutOfReach
from sessiondoctor._language import tr
from sessiondoctor._store import archives
from sessiondoctor._store.layout import SUBAGENTS_FOLDER
from sessiondoctor._store.listing import Folder, Store
from sessiondoctor._store.sources import Source, source_of
from sessiondoctor._store.zipped_homes import Unpacked
from sessiondoctor._words import plural

PathOrId = str | os.PathLike[str]


class Chosen(Struct):
    """The part of a store that lies under any of `scopes`."""

    store: Store
    excludes: Callable[[Path], bool]
    scopes: set[Path] = field(default_factory=set)
    named_ids: set[str] = field(default_factory=set)  # of the sessions that were named one by one

    def includes(self, path: Path) -> bool:
        is_in_scope = any(candidate in self.scopes for candidate in (self.store.root, path, path.parent))
        return is_in_scope and not self.excludes(path)

    @property
    def folders(self) -> list[Folder]:
        return [folder for folder in self.store.folders.values() if self.includes(folder.found_at)]


class ZippedHome(NamedTuple):
    archive: archives.Archive
    unpacked: Unpacked
    paths: dict[int, Path]  # by the position of the entry


class Selection(Struct):
    stores: dict[Path, Chosen] = field(default_factory=dict)
    loose: list[Source] = field(default_factory=list)
    unreadable: dict[Path, str] = field(default_factory=dict)
    out_of_reach: dict[OutOfReach, Path] = field(default_factory=dict)  # stores of the named homes, with the home
    whole_homes: list[Path] = field(default_factory=list)
    named_logs: list[Path] = field(default_factory=list)  # in a store
    named_files: set[Path] = field(default_factory=set)  # outside any
    zipped_homes: list[ZippedHome] = field(default_factory=list)

    @property
    def outside_homes(self) -> list[Path]:
        """The files that no command changes in place."""
        return [*(source.path for source in self.loose), *(zipped.unpacked.zip_file for zipped in self.zipped_homes)]

    @property
    def homes(self) -> list[Path]:
        """None if anything lies outside a home, since the dsh of this machine says nothing of an export or a copy."""
        stores = [chosen.store for chosen in self.stores.values()]
        if self.outside_homes or not all(store.is_in_a_home for store in stores):
            return []
        return list(dict.fromkeys(store.home for store in stores))

    def only_source(self) -> Source:
        """For the commands that take one session. An export stands for its top session, and a file for itself."""
        found = [source_of(chosen.store, folder) for chosen in self.stores.values() for folder in chosen.folders]
        found += self.loose
        if len(found) > 1 and len({source.origin for source in found}) == 1:
            found = [_top_of_archive(found)]
        elif self.loose and not self.stores:
            found = _top_of_unpacked_export(found)
        if len(found) != 1:
            raise DoctorError(
                next(
                    iter(self.unreadable.values()),
                    tr("name one session, not {number}; `doctor list` shows them", number=len(found)),
                )
            )
        if self.named_logs and self.named_logs != [found[0].path]:
            return found[0]._replace(path=self.named_logs[0], stored=None)
        return found[0]


def ids_matching(text: str, ids: Collection[str]) -> set[str]:
    """The id itself, or as `list` shows it, or else all that it is a part of."""
    whole = next((session_id for session_id in (text, f"session-{text}") if session_id in ids), None)
    return {whole} if whole is not None else {session_id for session_id in ids if text in session_id}


def _top_of_archive(logs: list[Source]) -> Source:
    """An export has its subagents in deeper folders. A home has them beside the session."""
    depths = [log.entry[1].replace("\\", "/").count("/") if log.entry else 0 for log in logs]
    least = min(depths)
    tops = [log for log, depth in zip(logs, depths, strict=True) if depth == least]
    if len(tops) > 1:
        tops = [log for log in tops if log.header().get("origin") != "subagent"] or tops
    if len(tops) > 1:
        sessions = plural(len(tops), "session")
        raise DoctorError(tr("the ZIP file holds {sessions}; unpack it, and name one", sessions=sessions))
    return tops[0]


def _top_of_unpacked_export(logs: list[Source]) -> list[Source]:
    """All of them, if they are no export."""
    top = min(logs, key=lambda source: len(source.path.parts))
    below = top.path.with_name(SUBAGENTS_FOLDER)
    return [top] if all(source is top or below in source.path.parents for source in logs) else logs
