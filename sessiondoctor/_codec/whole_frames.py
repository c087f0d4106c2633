"""Where the frames of a log end: its last complete one, or those that it once had. Nothing is decoded."""

from collections.abc import Iterator

from sessiondoctor._codec import frames
from sessiondoctor._codec.slices import Slices, Window, chunks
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


def _pieces(log: Slices) -> Iterator[bytes]:
    """Each frame, or each line of a plain log; then all that follows the last whole frame."""
    data, at = Window(log), 0
    if frames.looks_like_text(data[:4]):
        yield from (line for chunk in chunks(log) for line in chunk.splitlines(keepends=True))
        return
    for start, at in frames.spans(data):
        yield from chunks(data, start, at)
    yield from chunks(log, at)


def size_of_start(log: Slices, digest: str) -> int | None:
    """How long the start of a log is that has this hash, if any has. dsh appends whole frames, or whole lines."""
    import hashlib

    seen, size = hashlib.sha256(), 0
    for piece in _pieces(log):
        seen.update(piece)
        size += len(piece)
        if seen.hexdigest() == digest:
            return size
    return None
