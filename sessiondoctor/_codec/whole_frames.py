"""How much of a log that dsh may still be writing is complete. Only the frames' headers are read."""

from typing import BinaryIO, overload

from sessiondoctor._codec import frames
from sessiondoctor._limits import MIB


class _Bytes:
    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._size = file, size

    def __len__(self) -> int:
        return self._size

    @overload
    def __getitem__(self, place: int, /) -> int: ...
    @overload
    def __getitem__(self, place: slice, /) -> bytes: ...
    def __getitem__(self, place: int | slice, /) -> int | bytes:
        if isinstance(place, int):
            return int.from_bytes(self[place : place + 1])
        start, stop, _ = place.indices(self._size)
        self._file.seek(start)
        return self._file.read(max(stop - start, 0))


def _holds(data: _Bytes, start: int, wanted: bytes) -> bool:
    return any(wanted in data[at : at + MIB + len(wanted)] for at in range(start, len(data), MIB))


def _end_of_last_line(data: _Bytes) -> int:
    for start in reversed(range(0, len(data), MIB)):
        if (at := data[start : start + MIB].rfind(b"\n")) >= 0:
            return start + at + 1
    return 0


def complete_size(file: BinaryIO, size: int) -> int:
    """Without a last frame, or line, that is unfinished. A damaged log counts whole, since any of it may be of use."""
    data, at = _Bytes(file, size), 0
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
