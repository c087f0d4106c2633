"""One recorded change, and what has become of its files since."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.log_text import read_log
from sessiondoctor._codec.slices import Slices
from sessiondoctor._codec.values import string
from sessiondoctor._codec.whole_frames import size_of_start
from sessiondoctor._conversation.comparing import Kind, missing_from
from sessiondoctor._errors import EXTERNAL, CannotFix
from sessiondoctor._formats.events import needs_no_user
from sessiondoctor._formats.format import format_named
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._migrate.convert import convert
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._rules.views.log_file import read_log_file
from sessiondoctor._store import archives, files
from sessiondoctor._store.homes import folders_of
from sessiondoctor._store.listing import Generation, generations, log_files_in, peek_header
from sessiondoctor._store.reading import readable_lines
from sessiondoctor._store.records import Change, Wrote
from sessiondoctor._store.steps import Rename
from sessiondoctor._store.undoing import has_moved_on


def _was_only_opened(path: Path, digest: str) -> bool:
    """Whether all that was appended is what dsh writes by itself. Bytes that cannot be read may be anything."""
    data = files.slices(path)
    if (written := size_of_start(data, digest)) is None:
        return False
    text = read_log(data[written:])
    is_whole = not text.damage and not text.ends_mid_line
    return is_whole and all(needs_no_user(loads_object(line)) for line in text.lines)


def _is_only_an_upgrade(newer: Generation, older: Path) -> bool:
    log = read_log_file(files.slices(older), LogContext()).log()
    if log is None or (log_format := format_named(newer.version)) is None or not log.format.upgrades_to(log_format):
        return False
    try:
        converted = convert(Exam(log, LogContext()), log_format)
    except CannotFix:
        return False
    return not missing_from([converted.all_lines()], readable_lines(newer.path, DECODED_BYTES), accepting=[Kind.DETAIL])


class WrittenLog(Struct, frozen=True):
    step: Wrote
    path: Path
    is_gone: bool
    has_gone_on: bool = False  # it has changed, and not just by being opened
    upgrades: Sequence[Generation] = ()  # newer generations that dsh wrote on opening it, and that hold nothing more
    successors: Sequence[Generation] = ()  # the other newer generations

    @property
    def has_moved(self) -> bool:
        return self.is_gone and has_moved_on(self.path)

    @property
    def is_session_gone(self) -> bool:
        return self.is_gone and not log_files_in(self.path.parent)


class Reversal:
    def __init__(
        self, change: Change, written_by_later_runs: Collection[Path], hash_of_source: Callable[[Path], str | None]
    ) -> None:
        """One archive may be the source of many changes, so `hash_of_source` should remember its results."""
        self.change = change
        self._own = {change.now_at(step) for step in change.logs}
        self._not_dshs = written_by_later_runs
        self._hash_of_source = hash_of_source
        states = map(self._state, change.logs)
        self.logs = [state for state in states if state is not None]
        self.attachments = [step for step in change.attachments if files.hash_of(step.path) == step.after]

    def _state(self, step: Wrote) -> WrittenLog | None:
        """None if the log is as it was before the run."""
        path = self.change.now_at(step)
        if (now := files.hash_of(path)) is None:
            return WrittenLog(step, path, is_gone=True) if step.before or self.change.is_finished else None
        if now == step.before:
            return None
        has_gone_on = now != step.after and not _was_only_opened(path, step.after)
        logs = generations(path.parent)
        own = next(log for log in logs if log.path == path)
        newer = [log for log in logs if log.version > own.version and log.path not in self._own]
        upgrades = [log for log in newer if log.path not in self._not_dshs and _is_only_an_upgrade(log, path)]
        successors = [log for log in newer if log not in upgrades]
        return WrittenLog(step, path, False, has_gone_on, [] if successors else upgrades, successors)

    def has_its_source(self, step: Wrote) -> bool:
        """Whether the file that it was made from is just as it was."""
        if step.made_from is None:
            return False
        with suppress(*EXTERNAL):
            return self._hash_of_source(step.made_from[0]) == step.made_from[1]
        return False

    def has_its_archive(self, step: Wrote) -> bool:
        """An archive vouches for all of a log. A plain source does not: the files beside it may have added to it."""
        return step.made_from is not None and archives.is_zip_file(step.made_from[0]) and self.has_its_source(step)

    def _paths_of_copies(self, log: WrittenLog) -> Iterator[Path]:
        if log.step.made_from:
            yield log.step.made_from[0]
            yield from log_files_in(log.step.made_from[0].parent)
        yield from log_files_in(log.path.parent)
        if parent := string(peek_header(log.path).get("parentSession")):
            yield from (path for folder in folders_of(parent, log.path.parents[2]) for path in log_files_in(folder))
        yield from (self.change.now_at(step) for step in self.change.steps if isinstance(step, Rename))

    def remaining_copies(self, log: WrittenLog) -> Iterator[Slices]:
        """Each log that this one may have been made from, as it will be after the undo."""
        yield from (other.step.original() for other in self.logs if other.step.before is not None)
        seen = {other.path for other in self.logs} | {upgrade.path for upgrade in log.upgrades}
        for path in self._paths_of_copies(log):
            if path not in seen and files.is_file(path) and not archives.is_zip_file(path):
                seen.add(path)
                yield files.slices(path)
