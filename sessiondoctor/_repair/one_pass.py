"""Replays a large log while its file is read, so that it is not decoded a second time."""

from itertools import islice

from sessiondoctor._codec import sound
from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.pages import LineCollector
from sessiondoctor._errors import OverLimit
from sessiondoctor._limits import MIB, SWELLING
from sessiondoctor._log import Log
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._rules.views.log_file import is_compressed, is_of_a_known_format, sound_file

_WORTH_IT = 2 * MIB  # a smaller file's lines are all held anyway, and taking turns with zstd only slows its replay
_MOST_ROWS = 2_000_000  # a log with more may be a bomb, and is measured before a replay fills the memory


def replayed_while_read(data: sound.Slices, context: LogContext) -> LogPatient | None:
    """None for a small file, or if anything is wrong with its bytes, header or size. `read_log_file` takes those."""
    if len(data) < _WORTH_IT:
        return None
    collector, max_size = LineCollector(), min(context.max_size, SWELLING * len(data))
    arriving = sound.read_into(collector, data, compressed=is_compressed(data, context), max_size=max_size)
    try:
        header_line = next(arriving, b"")
        header = loads_object(header_line) or {}
        if not is_of_a_known_format(header):
            return None
        read_so_far = Log(header_line, header, collector.growing_lines()[1:], origins=())
        exam = Exam(read_so_far, context, islice(arriving, _MOST_ROWS))
        if next(arriving, None) is not None:
            return None
    except (sound.NotSound, OverLimit):
        return None
    return LogPatient.with_exam(sound_file(data, collector.lines(), context), exam)
