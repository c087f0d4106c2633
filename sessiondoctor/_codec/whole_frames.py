"""How much of a log that dsh may still be writing is complete. Nothing is decoded."""

from sessiondoctor._codec import frames
from sessiondoctor._codec.slices import Slices, Window
from sessiondoctor._limits import MIB


def _holds(data: Window, start: int, wanted: bytes) -> bool:
    return any(wanted in data[at : at + MIB + len(wanted)] for at in range(start, len(data), MIB))


def _end_of_last_line(data: Window) -> int:
    for start in reversed(range(0, len(data), MIB)):
        if (at := data[start : start + MIB].rfind(b"\n")) >= 0:
            return start + at + 1
    return 0


def complete_size(log: Slices) -> int:
    """Without a last frame, or line, that is unfinished. A damaged log counts whole, since any of it may be of use."""
    data, size, at = Window(log), len(log), 0
    if frames.looks_like_text(data[:4]):
        return _end_of_last_line(data)
    try:
        while at < size:
            at = frames.frame_end(data, at)
    except frames.Torn:
        return size if _holds(data, at + 1, frames.MAGIC) else at
    except frames.NotAFrame:
        pass
    return size
