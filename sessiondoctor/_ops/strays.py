"""Checks a store as a whole. One entry in the wrong place can empty dsh's list of sessions."""

import codecs
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec import frames
from sessiondoctor._codec.jsjson import dumps, loads_object
from sessiondoctor._errors import DoctorError, as_doctor_error
from sessiondoctor._formats.references import without_numbering
from sessiondoctor._formats.vocabulary import NEWEST
from sessiondoctor._log import count
from sessiondoctor._results import Finding
from sessiondoctor._rules.issue import plural
from sessiondoctor._store import files
from sessiondoctor._store.inventory import Folder, Generation, Store, generations, peek_header
from sessiondoctor._store.journal import Rename, Step, Write
from sessiondoctor._store.layout import OWN_FOLDER, log_name
from sessiondoctor._store.sources import readable_lines


class Stray(NamedTuple):
    """`entry` is the session folder, or the file, that the fault belongs to. It is `surplus` if it is to leave."""

    entry: Path
    session: str | None
    finding: Finding
    steps: tuple[Step, ...]
    surplus: bool = False


def _finding(rule: str, detail: str, cure: str, loses: str | None) -> Finding:
    remedy = "opt-in" if loses else "fix"
    return Finding(rule=rule, detail=detail, breaks=("list", "open"), remedy=remedy, cure=cure, loses=loses)  # type: ignore[arg-type]


class _Inspector:
    def __init__(self, store: Store, max_size: int) -> None:
        self.store = store
        self.max_size = max_size

    def _rows(self, path: Path) -> list[bytes]:
        lines = readable_lines(path, self.max_size)
        return [line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r") for line in lines if line.strip()]

    def _own_rows(self, stray: Path, kept: Path) -> int:
        """How many rows of a stray the kept log lacks, seqs aside, since a repair may have renumbered either."""

        def essence(line: bytes) -> bytes:
            event = loads_object(line)
            return dumps(without_numbering(event)) if event else line

        try:
            theirs = self._rows(kept)
            differing = set(self._rows(stray)[1:]).difference(theirs)
        except (OSError, DoctorError, RecursionError):
            return 1
        return len(set(map(essence, differing)).difference(map(essence, theirs))) if differing else 0

    def _loss(self, stray: Generation, kept: list[Generation], where: str) -> str | None:
        twin = next((log for log in kept if log.version == stray.version), kept[-1])
        own = self._own_rows(stray.path, twin.path)
        return (
            f"{plural(own, 'row')} that the kept log lacks; they stay {where}, where dsh does not look" if own else None
        )

    def _aside(self, path: Path) -> Rename:
        return Rename(
            path, files.free_name(self.store.home / OWN_FOLDER / "set-aside" / path.relative_to(self.store.root))
        )

    def _converted(self, source: Path, folder: Path, version: int) -> Write | None:
        """A session's only copy, in the store's own compression, if all of it can be read."""
        blob = files.read(source, self.max_size)
        compressed = blob.startswith(frames.MAGIC)
        *lines, rest = readable_lines(source, self.max_size)
        lines += [rest] * bool(loads_object(rest))
        if not lines:
            return None
        data = (
            blob
            if compressed == self.store.compressed
            else frames.encode(lines[0], lines[1:], compressed=not compressed)
        )
        return Write("log", folder / log_name(version, self.store.compressed), data, like=source)

    def stray_logs(self, folder: Folder) -> Iterator[Stray]:
        kept = [log for log in folder.logs if log.compressed == self.store.compressed]
        kind = "plain" if self.store.compressed else "compressed"
        for log in (log for log in folder.logs if log not in kept):
            backup = Rename(log.path, files.free_name(log.path.with_name(log.path.name + ".bak")))
            detail = f"{log.path.name} is {kind}, unlike the store's other logs, so dsh opens no session at all"
            if kept and log.version <= kept[-1].version:
                cure = f"Renamed it to {backup.destination.name}."
                loses = self._loss(log, kept, "in the .bak file")
                yield Stray(folder.path, folder.id, _finding("stray-log", detail, cure, loses), (backup,))
                continue
            copy = self._converted(log.path, folder.path, log.version)
            loses = f"nothing, but this is the session's only copy: a dsh profile set to {kind} logs will not find it"
            cure = f"Wrote it again in the store's compression, and kept the original as {backup.destination.name}."
            yield Stray(
                folder.path, folder.id, _finding("stray-log", detail, cure, loses), (*filter(None, [copy]), backup)
            )

    def flat_file(self, path: Path) -> Stray:
        header = peek_header(path)
        detail = f"{path.name} lies directly in a workspace folder, so dsh opens no session at all"
        cure, loses = "Moved it out of the store.", None
        steps: tuple[Step, ...] = (self._aside(path),)
        if header:
            place = self.store.place_for(header)
            stray = Generation(path, count(header.get("version")) or 0, False)
            if kept := generations(place) if place.is_dir() else []:
                loses = self._loss(stray, kept, "in the moved file")
            elif copy := self._converted(path, place, stray.version):
                steps, cure = (copy, *steps), "Gave the session its folder, and moved the file out of the store."
                loses = "nothing, but this is the session's only copy, and it will appear in dsh's list"
        elif path.is_file() and path.stat().st_size and path.name.startswith("session"):
            loses = "the file from the store; its header cannot be read, so it may be a session's only copy"
        return Stray(path, header.get("id"), _finding("stray-log", detail, cure, loses), steps, surplus=True)

    def misnamed(self, folder: Folder) -> Iterator[Stray]:
        log, version = folder.current, count(folder.header.get("version"))
        if version is None or version == log.version or max(version, log.version) > NEWEST:
            return
        detail = f"{log.path.name} holds a v{version} log, so dsh's list of sessions fails"
        twins = [other for other in folder.logs if (other.version, other.compressed) == (version, log.compressed)]
        name = (
            files.free_name(log.path.with_name(log.path.name + ".bak")).name
            if twins
            else log_name(version, log.compressed)
        )
        loses = self._loss(log._replace(version=version), twins, "in the .bak file") if twins else None
        finding = _finding("misnamed-log", detail, f"Renamed it to {name}.", loses)
        yield Stray(folder.path, folder.id, finding, (Rename(log.path, log.path.with_name(name)),))

    def _is_in_place(self, folder: Folder) -> bool:
        place = self.store.place_for(folder.header)
        return place == folder.path or (os.path.exists(place) and place.samefile(folder.path))

    def _keeper(self, claimants: list[Folder]) -> Folder:
        """The one that dsh can open where it is; among equals, the one with the most in it."""
        candidates = list(filter(self._is_in_place, claimants)) or claimants
        if len(candidates) == 1:
            return candidates[0]
        return max(candidates, key=lambda folder: (folder.current.version, len(self._rows(folder.current.path))))

    def claimants(self, claimants: list[Folder]) -> Iterator[Stray]:
        """All the folders whose logs have one id."""
        keeper = self._keeper(claimants)
        place = self.store.place_for(keeper.header)
        # With its own header unreadable, the log in the right place is not among the claimants.
        occupant = generations(place) if not self._is_in_place(keeper) and place.is_dir() else []
        for folder in claimants:
            if (folder is keeper and not occupant) or (folder is not keeper and folder.path.samefile(keeper.path)):
                continue
            rule = "duplicate-session-id" if self._is_in_place(folder) else "copied-folder"
            detail = (
                f"{folder.path.parent.name}/{folder.path.name} is a second folder of one session, so dsh's list fails"
            )
            losses = (self._loss(log, occupant or keeper.logs, "in the moved folder") for log in reversed(folder.logs))
            finding = _finding(rule, detail, "Moved the folder out of the store.", next(filter(None, losses), None))
            yield Stray(folder.path, folder.id, finding, (self._aside(folder.path),), surplus=True)
        if occupant:
            return
        yield from self.stray_logs(keeper)
        yield from self.misnamed(keeper)
        if not self._is_in_place(keeper):
            detail = f"the session is in {keeper.path.parent.name}/{keeper.path.name}, not where its header says"
            finding = _finding("misplaced-folder", detail, f"Moved it to {place.parent.name}/{place.name}.", None)
            in_the_way = [self._aside(place)] if os.path.lexists(place) else []
            yield Stray(keeper.path, keeper.id, finding, (*in_the_way, Rename(keeper.path, place)))


def inspect(store: Store, max_size: int) -> list[Stray]:
    inspector = _Inspector(store, max_size)
    by_id: dict[str, list[Folder]] = defaultdict(list)
    groups: list[tuple[Path, Iterator[Stray]]] = [(path, map(inspector.flat_file, [path])) for path in store.flat_files]
    for folder in store.folders:
        if folder.header:
            by_id[folder.id].append(folder)
        else:
            groups.append((folder.path, inspector.stray_logs(folder)))
    groups += ((folders[0].path, inspector.claimants(folders)) for folders in by_id.values())
    strays: list[Stray] = []
    for entry, group in groups:
        try:
            strays += group
        except (OSError, DoctorError, RecursionError) as error:
            reason = as_doctor_error(error)
            finding = Finding(
                rule="stray-log", detail=f"an entry that is out of place cannot be read: {reason}", breaks=("list",)
            )
            strays.append(Stray(entry, None, finding, ()))
    return strays
