"""Streams a file that has nothing wrong with its bytes, as nearly all have. Any other is left to `reader`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Protocol

import zstandard
from msgspec import Struct

from sessiondoctor._codec import frames, pages
from sessiondoctor._codec.reader import Splitter
from sessiondoctor._limits import MIB

_STRETCH_BYTES = 64 << 10
_LONGEST_LINE = 32 * MIB  # `reader` measures a file before it keeps a longer one


class Slices(Protocol):
    """The bytes of a file, in memory or not. The same slice always gives the same bytes, or an error."""

    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> bytes: ...


class NotSound(Exception):
    pass


class _Stretch(Struct, frozen=True):
    """Some whole frames, or whole lines. The first frame of a file comes alone."""

    data: Slices
    within: slice  # it starts this slice, in which it was found. Asking for the same one again reveals any change.
    length: int

    def read(self) -> memoryview:
        return memoryview(self.data[self.within])[: self.length]


def _stretch_at(data: Slices, start: int, *, compressed: bool) -> _Stretch:
    size = _STRETCH_BYTES
    while True:
        within = slice(start, start + size)
        chunk = data[within]
        end = frames.whole_frames_end(chunk, 0) if compressed else chunk.rfind(b"\n") + 1
        if end:
            return _Stretch(data, within, frames.frame_end(chunk, 0) if compressed and start == 0 else end)
        if len(chunk) < size or (compressed and not chunk.startswith(frames.MAGIC)):
            raise NotSound
        size *= 4


def _stretches(data: Slices, *, compressed: bool) -> list[_Stretch]:
    """All of them first: this decodes nothing, and so finds the usual flaw, a torn tail, at little cost."""
    stretches, start = [], 0
    while start < len(data):
        stretches.append(_stretch_at(data, start, compressed=compressed))
        start += stretches[-1].length
    return stretches


def _text_again(stretch: _Stretch, compressed: bool) -> bytes:
    return frames.reader(stretch.read()).read() if compressed else bytes(stretch.read())


def _checked(lines: list[bytes]) -> list[bytes]:
    if not all(line[:1] == b"{" for line in lines):
        raise NotSound
    return lines


def _batches(data: Slices, compressed: bool, max_size: int) -> Iterator[tuple[list[bytes], pages.Page | None]]:
    splitter, decoder = Splitter(max_size), zstandard.ZstdDecompressor()
    for nth, stretch in enumerate(_stretches(data, compressed=compressed)):
        is_a_page = not splitter.unfinished
        for piece in frames.pieces(stretch.read(), decoder) if compressed else [bytes(stretch.read())]:
            splitter.feed([piece])
            if splitter.unfinished > _LONGEST_LINE:
                raise NotSound
            if splitter.held > 4 * pages.PAGE_BYTES:  # dsh's upgrade writes a whole log as one frame
                yield _checked(splitter.take_lines()), None
                is_a_page = False
        if compressed and nth == 0 and (len(splitter.lines) != 1 or splitter.unfinished or not is_a_page):
            raise NotSound
        page = partial(_text_again, stretch, compressed)
        yield _checked(splitter.take_lines()), page if is_a_page and not splitter.unfinished else None
    if splitter.unfinished:
        raise NotSound


def read_into(collector: pages.LineCollector, data: Slices, *, compressed: bool, max_size: int) -> Iterator[bytes]:
    """Yields each line once the collector has it.

    Raises NotSound, sooner or later, unless every frame verifies, the header has one of its own, and every line is
    whole and starts an object.
    """
    try:
        for lines, page in _batches(data, compressed, max_size):
            collector.add(lines, page)
            yield from lines
    except zstandard.ZstdError:
        raise NotSound from None


def lines_if_sound(data: Slices, *, compressed: bool, max_size: int) -> Sequence[bytes] | None:
    collector = pages.LineCollector()
    try:
        for _ in read_into(collector, data, compressed=compressed, max_size=max_size):
            pass
    except NotSound:
        return None
    return collector.lines()


def starts_soundly(head: bytes, *, compressed: bool) -> bool:
    """Whether the start of a file is as its name promises: plain text, or one line alone in a frame that verifies."""
    if not compressed:
        return head.startswith(b"{")
    try:
        text = frames.reader(head[: frames.frame_end(head, 0)]).read(pages.PAGE_BYTES)
    except (frames.Torn, frames.NotAFrame, zstandard.ZstdError):
        return False
    return text.startswith(b"{") and text.find(b"\n") == len(text) - 1
