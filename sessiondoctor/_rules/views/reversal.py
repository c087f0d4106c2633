"""What the checks of an undo look at: one change, and what has become of its logs since."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec import frames
from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.log_text import read_log
from sessiondoctor._codec.values import string
from sessiondoctor._conversation.comparing import user_rows
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats.events import needs_no_user
from sessiondoctor._formats.format import format_named
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._rules.views.log_file import read_log_file
from sessiondoctor._store import files
from sessiondoctor._store.inventory import Generation, generations, is_a_renamed_log, peek_header
from sessiondoctor._store.layout import folder_name
from sessiondoctor._store.reading import readable_lines
from sessiondoctor._store.records import Change, Wrote
from sessiondoctor._store.steps import Rename


def _appended(blob: bytes, digest: str) -> bytes | None:
    """What follows the start that has this hash. dsh appends whole frames, or whole lines."""
    import hashlib

    seen, start = hashlib.sha256(), 0
    compressed = blob.startswith(frames.MAGIC)
    with suppress(frames.Torn, frames.NotAFrame, ValueError):
        while seen.hexdigest() != digest:
            end = frames.frame_end(blob, start) if compressed else blob.index(b"\n", start) + 1
            seen.update(blob[start:end])
            start = end
        return blob[start:]
    return None


def _was_only_opened(path: Path, digest: str) -> bool:
    added = _appended(files.read(path), digest)
    return added is not None and all(needs_no_user(loads_object(line)) for line in read_log(added, DECODED_BYTES).lines)


def _is_only_an_upgrade(newer: Generation, older: Path) -> bool:
    from sessiondoctor._migrate.convert import convert

    log = read_log_file(files.read(older), LogContext()).log()
    if log is None or (log_format := format_named(newer.version)) is None or not log.format.upgrades_to(log_format):
        return False
    try:
        converted = convert(Exam(log, LogContext()), log_format)
    except CannotFix:
        return False
    return user_rows(readable_lines(newer.path, DECODED_BYTES)) <= user_rows(converted.lines)


def _all_lines(blob: bytes) -> Sequence[bytes]:
    """Also those of a frame with one wrong bit, since the run may have recovered them."""
    return read_log(blob, DECODED_BYTES, bit_search=lambda done, total: None).lines


class WrittenLog(NamedTuple):
    step: Wrote
    path: Path
    is_intact: bool  # byte for byte as the run left it
    has_gone_on: bool  # it has changed, and not just by being opened
    upgrades: list[Generation]  # newer generations that dsh wrote on opening it, and that hold nothing more
    successors: list[Generation]  # the other newer generations


class Reversal:
    def __init__(self, change: Change, written_by_later_runs: Collection[Path]) -> None:
        self.change = change
        self._own = {change.now_at(step) for step in change.logs}
        self._not_dshs = written_by_later_runs
        in_force = (step for step in change.logs if files.hash_of(change.now_at(step)) != step.before)
        self.logs = list(map(self._state, in_force))

    def _state(self, step: Wrote) -> WrittenLog:
        path = self.change.now_at(step)
        if (now := files.hash_of(path)) is None:
            return WrittenLog(step, path, False, True, [], [])
        has_gone_on = now != step.after and not _was_only_opened(path, step.after)
        logs = generations(path.parent)
        own = next(log for log in logs if log.path == path)
        newer = [log for log in logs if log.version > own.version and log.path not in self._own]
        upgrades = [log for log in newer if log.path not in self._not_dshs and _is_only_an_upgrade(log, path)]
        successors = [log for log in newer if log not in upgrades]
        return WrittenLog(step, path, now == step.after, has_gone_on, [] if successors else upgrades, successors)

    def remaining_copies(self, log: WrittenLog) -> Iterator[Sequence[bytes]]:
        """The lines of each log that a new one may have been made from, as they will be after the undo."""
        for other in self.logs:
            if other.step.before is not None:
                yield _all_lines(other.step.original())
        folders = [log.path.parent]
        if parent := string(peek_header(log.path).get("parentSession")):
            folders += log.path.parents[2].glob(f"*/{folder_name(parent)}")
        paths = [generation.path for folder in folders for generation in generations(folder)]
        paths += (path for folder in folders for path in folder.iterdir() if is_a_renamed_log(path))
        paths += (self.change.now_at(step) for step in self.change.steps if isinstance(step, Rename))
        paths += [log.step.made_from[0]] if log.step.made_from else []
        leaving = {other.path for other in self.logs} | {upgrade.path for upgrade in log.upgrades}
        for path in paths:
            if path not in leaving and path.is_file():
                yield _all_lines(files.read(path))
