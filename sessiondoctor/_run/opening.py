"""Opens sessions. Every verb that reads a log gets it here, and so applies the same limits and refusals."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import islice

from msgspec import Struct, structs

from sessiondoctor._codec import frames
from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.salvage import BitSearch
from sessiondoctor._codec.slices import Slices
from sessiondoctor._codec.sound import NotSound
from sessiondoctor._errors import InSqlite
from sessiondoctor._formats.format import Format
from sessiondoctor._log import Log
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._repair.upgrade import convert_without_a_choice
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._rules.views.log_file import is_of_a_known_format, read_log_file
from sessiondoctor._run.options import Options
from sessiondoctor._store import files
from sessiondoctor._store.resolving import resolve_targets
from sessiondoctor._store.selection import PathOrId, Selection
from sessiondoctor._store.sources import Source
from sessiondoctor._store.subagents import subagent_sources

_MOST_ROWS = 2_000_000  # a log with more may be a bomb, and is measured before a replay fills the memory


def _read_and_replay(
    data: Slices, context: LogContext, bit_search: BitSearch | None, *, salvage: bool = True
) -> LogPatient:
    """Replays a large log while its file is read, so that it is not decoded a second time.

    A small or damaged log is replayed only once someone asks for the exam.
    """
    exam = None

    def replay(arriving: Iterator[bytes], read_so_far: Sequence[bytes]) -> None:
        nonlocal exam
        header_line = next(arriving, b"")
        header = loads_object(header_line) or {}
        if is_of_a_known_format(header):
            replayed = Exam(
                Log(header_line, header, read_so_far[1:], origins=()), context, islice(arriving, _MOST_ROWS)
            )
            exam = replayed if next(arriving, None) is None else None

    file = read_log_file(data, context, bit_search, replay, salvage=salvage)
    return LogPatient.with_exam(file, exam) if exam else LogPatient(file)


class OpenSession(Struct, frozen=True):
    """A log that may be used. A large one is read as it is needed, and raises ChangedMeanwhile if it was rewritten."""

    source: Source
    options: Options
    data: Slices
    selection: Selection | None = None  # all that the user's argument led to, if that named this session alone

    @classmethod
    def of(
        cls, source: Source, options: Options, *, at_once: bool = False, even_if_stale: bool = False
    ) -> "OpenSession":
        if source.is_stale and not even_if_stale:
            raise InSqlite
        return cls(source, options, source.read(options.max_size) if at_once else source.slices(options.max_size))

    def hash(self) -> str:
        """Take it before the log is read, so that it vouches for no bytes that came later."""
        return files.sha256(self.data)

    def for_target(self, target_format: Format) -> "OpenSession":
        return structs.replace(self, options=self.options.for_format(target_format))

    def _context(self) -> LogContext:
        source, options = self.source, self.options
        if source.stored:
            compressed = source.stored.generation.compressed
        else:
            compressed = frames.looks_compressed(self.data[: frames.TELLING_BYTES])
        return LogContext(
            options.target_format,
            compressed,
            source.stored,
            source.images,
            options.max_size,
            convert=convert_without_a_choice,
            dsh_answers=source.dsh_answers,
        )

    def patient(self) -> LogPatient:
        return _read_and_replay(self.data, self._context(), self.options.bit_search)

    def patient_unless_damaged(self) -> LogPatient | None:
        """None if its bytes would have to be salvaged, which holds them all in memory."""
        with suppress(NotSound):
            return _read_and_replay(self.data, self._context(), None, salvage=False)
        return None

    def unexamined_patient(self) -> LogPatient:
        """For a caller that may need only the lines. The rows are replayed once someone asks for the exam."""
        return LogPatient(read_log_file(self.data, self._context(), self.options.bit_search))

    def subagents(self, own_id: str | None) -> list[Source]:
        return subagent_sources(self.selection, self.source, own_id) if self.selection else []


def open_sessions(paths: Iterable[PathOrId], options: Options) -> AbstractContextManager[Selection]:
    """All that the arguments name. Archives stay open until the block ends."""
    return resolve_targets(
        paths, options.home_choice, options.max_size, exclude=options.exclude, empty_ok=options.empty_ok
    )


@contextmanager
def open_targets(options: Options) -> Iterator[tuple[Selection, Options]]:
    """The command's targets, and its options with the dsh that is installed for their homes."""
    with open_sessions(options.targets, options) as selection:
        yield selection, options.for_homes(selection.homes)


@contextmanager
def open_session(name: PathOrId, options: Options, *, even_if_stale: bool = False) -> Iterator[OpenSession]:
    """The one session that an argument names. Its archive stays open until the block ends."""
    with open_sessions([name], options) as selection:
        options = options.for_homes(selection.homes)
        session = OpenSession.of(selection.only_source(), options, even_if_stale=even_if_stale)
        yield structs.replace(session, selection=selection)
