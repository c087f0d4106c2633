"""Streams a file that has nothing wrong with its bytes, as nearly all have. Any other is left to `reader`."""

import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Protocol

import zstandard

from sessiondoctor._codec import frames, pages
from sessiondoctor._codec.reader import Splitter
from sessiondoctor._errors import ChangedMeanwhile
from sessiondoctor._limits import MIB

_STRETCH_BYTES = 64 << 10
_LONGEST_LINE = 32 * MIB  # `reader` measures a file before it keeps a longer one


class Slices(Protocol):
    """The bytes of a file, in memory or not."""

    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> bytes: ...


class _NotSound(Exception):
    pass


def _stretch_at(data: Slices, start: int, *, compressed: bool) -> bytes:
    """Some whole frames, or whole lines. The first frame of a file comes alone."""
    size = _STRETCH_BYTES
    while True:
        chunk = data[start : start + size]
        end = frames.whole_frames_end(chunk, 0) if compressed else chunk.rfind(b"\n") + 1
        if end:
            return chunk[: frames.frame_end(chunk, 0) if compressed and start == 0 else end]
        if len(chunk) < size or (compressed and not chunk.startswith(frames.MAGIC)):
            raise _NotSound
        size *= 4


def _text_again(data: Slices, span: slice, checksum: int, compressed: bool) -> bytes:
    if zlib.crc32(stretch := data[span]) != checksum:
        raise ChangedMeanwhile
    return frames.reader(stretch).read() if compressed else stretch


def _checked(lines: list[bytes]) -> list[bytes]:
    if not all(line[:1] == b"{" for line in lines):
        raise _NotSound
    return lines


def _batches(data: Slices, compressed: bool, max_size: int) -> Iterator[tuple[list[bytes], pages.Page | None]]:
    splitter, decoder, start = Splitter(max_size), zstandard.ZstdDecompressor(), 0
    while start < len(data):
        stretch = _stretch_at(data, start, compressed=compressed)
        is_a_page = not splitter.unfinished
        for piece in frames.pieces(stretch, decoder) if compressed else [stretch]:
            splitter.feed([piece])
            if splitter.unfinished > _LONGEST_LINE:
                raise _NotSound
            if splitter.held > 4 * pages.PAGE_BYTES:  # dsh's upgrade writes a whole log as one frame
                yield _checked(splitter.take_lines()), None
                is_a_page = False
        if compressed and start == 0 and (len(splitter.lines) != 1 or splitter.unfinished or not is_a_page):
            raise _NotSound
        span = slice(start, start + len(stretch))
        page = partial(_text_again, data, span, zlib.crc32(stretch), compressed)
        yield _checked(splitter.take_lines()), page if is_a_page and not splitter.unfinished else None
        start = span.stop
    if splitter.unfinished:
        raise _NotSound


def lines_if_sound(data: Slices, *, compressed: bool, max_size: int) -> Sequence[bytes] | None:
    """None unless every frame verifies, the header has one of its own, and every line is whole and starts an object."""
    binder = pages.Binder()
    try:
        for lines, page in _batches(data, compressed, max_size):
            binder.add(lines, page)
    except (_NotSound, zstandard.ZstdError):
        return None
    return binder.lines()


def starts_soundly(head: bytes, *, compressed: bool) -> bool:
    """Whether the start of a file is as its name promises: plain text, or one line alone in a frame that verifies."""
    if not compressed:
        return head.startswith(b"{")
    try:
        text = frames.reader(head[: frames.frame_end(head, 0)]).read(pages.PAGE_BYTES)
    except (frames.Torn, frames.NotAFrame, zstandard.ZstdError):
        return False
    return text.startswith(b"{") and text.find(b"\n") == len(text) - 1
