"""Turns a log into the bytes of its file."""

from sessiondoctor._codec import frames
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._log import Log


def encoded(log: Log, *, compressed: bool) -> bytes:
    """The log's bytes, once they have been decoded again and found to hold exactly its lines."""
    data = frames.encode(log.header_line, log.lines, compressed=compressed)
    if not frames.holds_exactly(data, log.header_line, log.lines, compressed=compressed):
        raise DoctorError(tr("the new log failed its check, and was not written"))
    return data
