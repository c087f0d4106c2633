"""Swaps whole lines in a file that may be damaged. Every frame without such a line keeps its bytes."""

import codecs
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import zstandard

from sessiondoctor._codec import frames, sound
from sessiondoctor._codec.reader import Splitter
from sessiondoctor._codec.slices import Slices, Spliced, chunks


class _Part(NamedTuple):
    """A frame, some whole lines of a plain file, or bytes that are neither."""

    span: range
    data: frames.Buffer | None  # None for bytes that cannot be decoded


def _next_magic(data: Slices, after: int) -> int:
    at, overlap = after + 1, b""
    for chunk in chunks(data, at):
        if (found := (overlap + chunk).find(frames.MAGIC)) >= 0:
            return at - len(overlap) + found
        at, overlap = at + len(chunk), chunk[1 - len(frames.MAGIC) :]
    return len(data)


def _parts(data: Slices, *, compressed: bool) -> Iterator[_Part]:
    start = 0
    while start < len(data):
        stretch = sound.stretch_at(data, start, compressed=compressed)
        if stretch is None and compressed:
            found = [_Part(range(start, _next_magic(data, start)), None)]
        elif stretch is None:
            found = [_Part(range(start, len(data)), data[start:])]
        else:
            found, whole, at = [], stretch.read(), 0
            while at < len(whole):
                end = frames.frame_end(whole, at) if compressed else len(whole)
                found.append(_Part(range(start + at, start + end), whole[at:end]))
                at = end
        yield from found
        start = found[-1].span.stop


class _Swapper:
    def __init__(self, changes: Mapping[bytes, bytes], *, compressed: bool) -> None:
        # The reader takes a byte order mark off the first line.
        self._changes = {**changes, **{codecs.BOM_UTF8 + old: codecs.BOM_UTF8 + new for old, new in changes.items()}}
        self._compressed = compressed
        self._decoder = zstandard.ZstdDecompressor()

    def _text(self, part: _Part) -> Iterable[bytes]:
        if part.data is None:
            raise zstandard.ZstdError
        return frames.pieces(part.data, self._decoder) if self._compressed else [bytes(part.data)]

    def groups_to_change(self, parts: Iterable[_Part]) -> Iterator[list[_Part]]:
        """The fewest parts that finish a line, wherever those hold a line to change."""
        group: list[_Part] = []
        splitter, is_hit = Splitter(sys.maxsize), False
        for part in parts:
            try:
                is_hit_here = False
                for piece in self._text(part):
                    splitter.feed([piece])
                    is_hit_here |= not self._changes.keys().isdisjoint(splitter.take_lines())
                group.append(part)
                is_hit |= is_hit_here
            except zstandard.ZstdError:
                splitter.take_partial()
            if not splitter.unfinished:
                if is_hit:
                    yield group
                group, is_hit = [], False
        if is_hit or splitter.take_partial() in self._changes:
            yield group

    def _swapped_text(self, group: list[_Part]) -> Iterator[bytes]:
        splitter = Splitter(sys.maxsize)
        for piece in (piece for part in group for piece in self._text(part)):
            splitter.feed([piece])
            yield b"".join(self._changes.get(line, line) + b"\n" for line in splitter.take_lines())
        rest = splitter.take_partial()
        yield self._changes.get(rest, rest)

    def swapped(self, group: list[_Part]) -> bytes:
        if not self._compressed:
            return b"".join(self._swapped_text(group))
        frame = zstandard.ZstdCompressor(write_checksum=True).compressobj()
        return b"".join([*map(frame.compress, self._swapped_text(group)), frame.flush()])


def substituted(data: Slices, changes: Mapping[bytes, bytes], *, compressed: bool, only_the_header: bool) -> Spliced:
    swapper = _Swapper(changes, compressed=compressed)
    parts: list[bytes | range] = []
    done = 0
    for group in swapper.groups_to_change(_parts(data, compressed=compressed)):
        parts += range(done, group[0].span.start), swapper.swapped(group)
        done = group[-1].span.stop
        if only_the_header:
            break
    return Spliced(data, [*parts, range(done, len(data))])
