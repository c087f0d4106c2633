"""The lines of a large log, of which only a few pages are in memory at a time. A small log's are a plain list."""

import io
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import accumulate
from typing import overload

import zstandard

from sessiondoctor._codec.frames import grouped
from sessiondoctor._limits import LINES, MIB

HELD_WHOLE = 16 * MIB
PAGE_BYTES = 256 << 10
_PAGES_AT_HAND = 32
_PER_LINE = 48  # bytes that Python needs to hold a line, besides its text
_QUICKEST = -1  # zstd's level

# Gives the text of some whole lines again.
Page = Callable[[], bytes]


def _lines_of(page: Page) -> list[bytes]:
    return [line[:-1] for line in io.BytesIO(page()).readlines()]


class _PagedLines(Sequence[bytes]):
    def __init__(self, lines_on: Callable[[int], Sequence[bytes]], firsts: list[int], chosen: range) -> None:
        self._lines_on = lines_on
        self._firsts = firsts  # for each page, the number of lines before it
        self._chosen = chosen  # a slice shares the pages

    def __len__(self) -> int:
        return len(self._chosen)

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> "_PagedLines": ...
    def __getitem__(self, index: int | slice) -> "bytes | _PagedLines":
        if isinstance(index, slice):
            return _PagedLines(self._lines_on, self._firsts, self._chosen[index])
        at = self._chosen[index]
        page = bisect_right(self._firsts, at) - 1
        return self._lines_on(page)[at - self._firsts[page]]

    def __iter__(self) -> Iterator[bytes]:
        at, stop = self._chosen.start, self._chosen.stop
        assert self._chosen.step == 1
        while at < stop:
            page = bisect_right(self._firsts, at) - 1
            lines = self._lines_on(page)[at - self._firsts[page] : stop - self._firsts[page]]
            yield from lines
            at += len(lines)


class LineCollector:
    """Collects lines. Once they are many, it keeps only the means to get them again."""

    def __init__(self) -> None:
        self._held: list[tuple[list[bytes], Page | None]] = []
        self._size = 0
        self._firsts = [0]  # for each page and for the next one, the number of lines before it
        pages: list[Page] = []  # the cache must not refer to the collector, or a cycle would keep the log alive
        self._pages = pages
        self._lines_again = lru_cache(_PAGES_AT_HAND)(lambda page: _lines_of(pages[page]))

    def add(self, lines: list[bytes], page: Page | None = None) -> None:
        """Lines that no `page` can give again are kept compressed."""
        self._held.append((lines, page))
        self._firsts.append(self._firsts[-1] + len(lines))
        self._size += sum(map(len, lines)) + _PER_LINE * len(lines)
        if self._size > HELD_WHOLE:
            self._pages += (source or self._packed(held) for held, source in self._held)
            self._held.clear()

    def _packed(self, lines: list[bytes]) -> Page:
        data = zstandard.compress(b"\n".join([*lines, b""]), _QUICKEST)
        return partial(zstandard.decompress, bytes(memoryview(data)))  # a copy has no spare room

    def _lines_on(self, page: int) -> list[bytes]:
        return self._lines_again(page) if self._pages else self._held[page][0]

    def lines(self) -> Sequence[bytes]:
        if not self._pages:
            return [line for lines, _ in self._held for line in lines]
        return _PagedLines(self._lines_again, self._firsts, range(self._firsts[-1]))

    def growing_lines(self) -> Sequence[bytes]:
        """Only for looking up lines that have been added by then: it cannot know its length."""
        return _PagedLines(self._lines_on, self._firsts, range(LINES))


def gathered(lines: Iterable[bytes]) -> Sequence[bytes]:
    collector = LineCollector()
    for group in grouped(lines, PAGE_BYTES):
        collector.add(group)
    return collector.lines()


def joined(*pieces: Sequence[bytes]) -> Sequence[bytes]:
    """One after the other. The lines of a large log are not copied."""
    if all(isinstance(piece, list) for piece in pieces):
        return [line for piece in pieces for line in piece]
    firsts = [0, *accumulate(map(len, pieces))]
    return _PagedLines(pieces.__getitem__, firsts, range(firsts[-1]))
