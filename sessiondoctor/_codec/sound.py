"""Streams a file that has nothing wrong with its bytes but a torn tail, as nearly all have."""

from collections.abc import Iterator
from functools import partial

import zstandard
from msgspec import Struct

from sessiondoctor._codec import frames, pages, reader
from sessiondoctor._codec.reader import Splitter
from sessiondoctor._codec.slices import Slices
from sessiondoctor._errors import OverLimit
from sessiondoctor._limits import MIB

_STRETCH_BYTES = 64 << 10
_LONGEST_TAIL = MIB  # dsh appends small frames
_LONGEST_LINE = 32 * MIB  # `reader` measures a file before it keeps a longer one


class NotSound(Exception):
    pass


class WholeStretch(Struct, frozen=True):
    """Some whole frames, or whole lines. The first frame of a file comes alone."""

    data: Slices
    within: slice  # it starts this slice, in which it was found. Asking for the same one again reveals any change.
    length: int

    def read(self) -> memoryview:
        return memoryview(self.data[self.within])[: self.length]


def stretch_at(data: Slices, start: int, *, compressed: bool) -> WholeStretch | None:
    """None if no whole frame, or line, starts there."""
    size = _STRETCH_BYTES
    while True:
        within = slice(start, start + size)
        chunk = data[within]
        end = frames.whole_frames_end(chunk, 0) if compressed else chunk.rfind(b"\n") + 1
        if end:
            return WholeStretch(data, within, frames.frame_end(chunk, 0) if compressed and start == 0 else end)
        if len(chunk) < size or (compressed and not chunk.startswith(frames.MAGIC)):
            return None
        size *= 4


def _stretches(data: Slices, *, compressed: bool) -> list[WholeStretch]:
    """All of them first: this decodes nothing, and so finds most damage at little cost."""
    stretches, start = [], 0
    while start < len(data) and (stretch := stretch_at(data, start, compressed=compressed)):
        stretches.append(stretch)
        start += stretch.length
    return stretches


def _text_again(stretch: WholeStretch, compressed: bool) -> bytes:
    return frames.reader(stretch.read()).read() if compressed else bytes(stretch.read())


def _checked(lines: list[bytes]) -> list[bytes]:
    if not all(line[:1] == b"{" for line in lines):
        raise NotSound
    return lines


class Stream:
    """Raises NotSound, sooner or later, unless every frame before the tail verifies, the header has one of its own,
    and every line is whole and starts an object.
    """

    def __init__(self, data: Slices, *, compressed: bool, max_size: int) -> None:
        self._compressed, self._max_size = compressed, max_size
        self._stretches = _stretches(data, compressed=compressed)
        # What follows the last whole frame or line: a write that was cut short, or is still going on.
        self.tail_start = sum(stretch.length for stretch in self._stretches)
        self.tail_lines: list[bytes] = []
        self.tail = reader.Decoded()
        if not self._stretches or (compressed and len(data) - self.tail_start > _LONGEST_TAIL):
            raise NotSound
        if self.tail_start < len(data):
            self._read_tail(data[self.tail_start :])

    def _read_tail(self, tail: bytes) -> None:
        try:
            self.tail = reader.decode(tail, self.tail_lines.extend, compressed=self._compressed, max_size=_LONGEST_LINE)
        except OverLimit:
            raise NotSound from None
        if any(damage.stretch.kind not in ("torn", "zeros") for damage in self.tail.damage):
            raise NotSound

    def _batches(self) -> Iterator[tuple[list[bytes], pages.Page | None]]:
        compressed, splitter, decoder = self._compressed, Splitter(self._max_size), zstandard.ZstdDecompressor()
        for nth, stretch in enumerate(self._stretches):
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
        splitter.feed(line + b"\n" for line in self.tail_lines)  # they count towards the limits
        yield _checked(splitter.take_lines()), None

    def read_into(self, collector: pages.LineCollector) -> Iterator[bytes]:
        """Yields each line once the collector has it."""
        try:
            for lines, page in self._batches():
                collector.add(lines, page)
                yield from lines
        except zstandard.ZstdError:
            raise NotSound from None


def starts_soundly(head: bytes, *, compressed: bool) -> bool:
    """Whether the start of a file is as its name promises: plain text, or one line alone in a frame that verifies."""
    if not compressed:
        return head.startswith(b"{")
    try:
        text = frames.reader(head[: frames.frame_end(head, 0)]).read(pages.PAGE_BYTES)
    except (frames.Torn, frames.NotAFrame, zstandard.ZstdError):
        return False
    return text.startswith(b"{") and text.find(b"\n") == len(text) - 1
