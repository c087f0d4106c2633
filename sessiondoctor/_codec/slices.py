"""Bytes that need not be in memory."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Protocol, overload

from sessiondoctor._limits import MIB


class Slices(Protocol):
    """The same slice always gives the same bytes, or an error. `bytes` is one."""

    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> bytes: ...


def chunks(data: Slices, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
    stop = len(data) if stop is None else stop
    return (data[at : min(at + MIB, stop)] for at in range(start, stop, MIB))


def continues(longer: Slices, start: Slices) -> bool:
    """Whether the one begins with all of the other."""
    if len(start) > len(longer):
        return False
    return all(ours == theirs for ours, theirs in zip(chunks(longer, 0, len(start)), chunks(start), strict=True))


class Spliced:
    """A sequence of other bytes and of ranges of the original."""

    def __init__(self, original: Slices, parts: Sequence[Slices | range]) -> None:
        self._original, self._parts = original, parts
        self._starts = [0, *accumulate(map(len, parts))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, span: slice) -> bytes:
        at, stop, _ = span.indices(len(self))
        pieces = []
        while at < stop:
            index = bisect_right(self._starts, at) - 1
            piece: bytes | range = self._parts[index][at - self._starts[index] : stop - self._starts[index]]
            pieces.append(self._original[piece.start : piece.stop] if isinstance(piece, range) else piece)
            at += len(piece)
        return b"".join(pieces)


class Window:
    """Serves many small reads that move forward."""

    def __init__(self, data: Slices) -> None:
        self._data, self._start, self._held = data, 0, b""

    def __len__(self) -> int:
        return len(self._data)

    @overload
    def __getitem__(self, place: int, /) -> int: ...
    @overload
    def __getitem__(self, place: slice, /) -> bytes: ...
    def __getitem__(self, place: int | slice, /) -> int | bytes:
        if isinstance(place, int):
            return self[place : place + 1][0]
        start, stop, _ = place.indices(len(self))
        if start < self._start or stop > self._start + len(self._held):
            self._start, self._held = start, self._data[start : max(stop, start + MIB)]
        return self._held[start - self._start : stop - self._start]
