"""Turns a plan into files. Plans are made without the lock, so the log is compared again once it is held."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from sessiondoctor._codec import frames
from sessiondoctor._errors import DoctorError, InUse
from sessiondoctor._log import Log
from sessiondoctor._ops.examine import Plan, failed
from sessiondoctor._ops.options import Options
from sessiondoctor._results import FileChange, SessionResult
from sessiondoctor._store import files, lock, sidecars
from sessiondoctor._store.inventory import generations, is_store_root
from sessiondoctor._store.journal import Run, Step, Write, receipt
from sessiondoctor._store.layout import folder_name, log_name
from sessiondoctor._store.sources import Place, Source


def encoded(log: Log, *, compressed: bool) -> bytes:
    """The log's bytes, once they have been decoded again and found to hold exactly its lines."""
    data = frames.encode(log.header_line, log.lines, compressed=compressed)
    if compressed:
        alone = b"".join(frames.pieces(data[: frames.frame_end(data, 0)])) == log.header_line + b"\n"
        if not alone or frames.whole_frames_end(data, 0) != len(data):
            raise DoctorError("the new log failed its check, and was not written")
    decoded = frames.reader(data) if compressed else io.BytesIO(data)
    if any(decoded.read(len(text)) != text for text in frames.batches(log.header_line, log.lines)) or decoded.read(1):
        raise DoctorError("the new log failed its check, and was not written")
    return data


def new_session(place: Place, log: Log) -> list[Write]:
    """A fork's log, in a folder beside its parent's. A stopped run may have written it already."""
    compressed = place.generation.compressed
    path = place.folder.with_name(folder_name(log.header["id"])) / log_name(log.version, compressed)
    data = encoded(log, compressed=compressed)
    return [] if files.hash_of(path) == files.sha256(data) else [Write("log", path, data, like=place.generation.path)]


class Publisher:
    def __init__(self, command: str, options: Options) -> None:
        self._command = command
        self._options = options
        self._runs: dict[Path, Run] = {}

    @contextmanager
    def locked(self, home: Path, folder: Path | None, *, create: bool = True) -> Iterator[None]:
        with lock.home_lock(home):
            if folder is None:
                yield
            else:
                with lock.session_lock(folder, create=create and not self._options.dry_run):
                    yield

    def commit(
        self, home: Path, session_id: str | None, steps: list[Step], confirm: Callable[[], object] = tuple
    ) -> tuple[FileChange, ...]:
        if self._options.dry_run or not steps:
            return tuple(map(receipt, steps))
        if home not in self._runs:
            self._runs[home] = Run(home, self._command, keep_originals=self._options.backup)
        return tuple(self._runs[home].commit(session_id, steps, confirm))

    def publish(self, source: Source, plan: Plan, work: Callable[[Source], Plan]) -> SessionResult:
        place = source.place
        if not plan.writes or place is None:
            return plan.result
        try:
            with self.locked(place.home, place.folder):
                newest = [log for log in generations(place.folder) if log.compressed == place.generation.compressed][
                    -1:
                ]
                if newest and (newest != [place.generation] or files.hash_of(source.path) != plan.source_hash):
                    source = source._replace(path=newest[0].path, place=place._replace(generation=newest[0]))
                    plan = work(source)
                changes = self.commit(place.home, plan.result.id, _steps(place, plan), lambda: _confirm(source, plan))
            return replace(plan.result, changes=changes)
        except (OSError, DoctorError) as error:
            result = plan.result
            uncured = replace(
                result,
                findings=result.cured + result.findings,
                cured=(),
                format=place.generation.version,
            )
            return failed(uncured, error)


def _confirm(source: Source, plan: Plan) -> None:
    if files.hash_of(source.path) != plan.source_hash:
        raise InUse(files.CHANGED)


def _steps(place: Place, plan: Plan) -> list[Step]:
    """The cache goes first: reset beside the old log it does no harm, but stale beside the new one it does."""
    steps: list[Step] = list(plan.writes)
    if place.in_a_home and plan.result.id:
        if any(write.before for write in plan.writes):
            steps[:0] = sidecars.cache_resets(place.home, plan.result.id, plan.inherited)
        for header, inherited in plan.branches:
            steps += sidecars.cache_for_fork(place.home, header, inherited)
        for header, _ in plan.branches[:1]:
            steps += sidecars.Workspaces(place.home).entering(header["id"], header.get("cwd"), beside=plan.result.id)
    return steps


def write_output(path: Path, data: bytes, *, dry_run: bool = False) -> FileChange:
    """A file that the user named. It never replaces anything that has other content."""
    path = Path(os.path.abspath(path))
    if any(map(is_store_root, path.parents[1:3])) and path.name.endswith((".jsonl", ".jsonl.zstd")):
        raise DoctorError(f"{path} is inside a dsh store, where a stray log breaks every session; choose another place")
    try:
        before = files.hash_of(path)
        if before not in (None, files.sha256(b""), files.sha256(data)):
            raise DoctorError(f"{path} exists, and the doctor overwrites nothing; remove it, or choose another name")
        if not dry_run:
            files.put(path, data, for_folder_owner=False)
    except OSError as error:
        raise DoctorError(f"cannot write {path}: {error.strerror}") from None
    return FileChange(path=str(path), sha256_before=before, sha256_after=files.sha256(data))
