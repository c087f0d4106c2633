"""Replays a large log while its file is read, so that it is not decoded a second time."""

from collections.abc import Iterator, Sequence
from itertools import islice

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.salvage import BitSearch
from sessiondoctor._codec.slices import Slices
from sessiondoctor._log import Log
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._rules.views.log_file import is_of_a_known_format, read_log_file

_MOST_ROWS = 2_000_000  # a log with more may be a bomb, and is measured before a replay fills the memory


def replayed_while_read(
    data: Slices, context: LogContext, bit_search: BitSearch | None, *, salvage: bool = True
) -> LogPatient:
    """A small or damaged log is replayed only once someone asks for the exam."""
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
