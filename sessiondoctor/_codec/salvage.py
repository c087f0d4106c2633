"""Sorts a damaged zstd file into frames that verify and bytes that do not."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import zstandard

from sessiondoctor import _limits
from sessiondoctor._codec import frames
from sessiondoctor._codec.frames import MAGIC, Buffer, NotAFrame, Torn
from sessiondoctor._errors import OverLimit
from sessiondoctor._language import tr

_FRAME_HEADER_BYTES = 18
_FALSE_STARTS = 10_000
_SEARCHED_UNASKED = 512  # bytes: enough for a header's frame, and over in a blink
_ZEROED_SECTOR = bytes(512)

# To have one is to ask for the search. It is told how many bytes have been tried, and of how many.
BitSearch = Callable[[int, int], None]


class Stretch(NamedTuple):
    """`mended` holds a frame with its one wrong bit put right; `lost` and `zeros` hold nothing to decode."""

    kind: Literal["sound", "mended", "lost", "torn", "zeros"]
    start: int
    data: Buffer
    looks_torn: bool = False  # dsh would take it for a torn tail, and cut it off with all that follows


class _Prober:
    def __init__(self, max_size: int, bit_search: BitSearch | None) -> None:
        self._decoder = zstandard.ZstdDecompressor()
        self._allowance = 2 * max_size  # a frame after damage is verified twice
        self._false_starts = 0
        self._bit_search = bit_search
        self._searchable = 2 * _limits.BIT_SEARCH_BYTES if bit_search else _SEARCHED_UNASKED

    def verified_end(self, blob: memoryview, start: int) -> int | None:
        try:
            end = frames.frame_end(blob, start)
            for piece in frames.pieces(blob[start:end], self._decoder):
                self._allowance -= len(piece)
                if self._allowance < 0:
                    raise OverLimit(tr("it decodes to more than the size limit; --max-size raises the limit"))
        except (Torn, NotAFrame, zstandard.ZstdError):
            return None
        return end

    def next_frame(self, blob: bytes, after: int) -> int:
        at = after
        while (at := blob.find(MAGIC, at + 1)) >= 0:
            if self.verified_end(memoryview(blob), at):
                return at
            self._false_starts += 1
            if self._false_starts > _FALSE_STARTS:
                raise OverLimit(tr("it has more than {limit:,} damaged frames", limit=_FALSE_STARTS))
        return len(blob)

    def _flipping(self, frame: bytearray, reach: int) -> bytes | None:
        """The frame whose checksum holds once a single bit among its first `reach` bytes is changed."""
        for index in range(min(reach, len(frame)) if len(frame) <= _limits.MIB else 0):
            if self._bit_search and reach > _SEARCHED_UNASKED:
                self._bit_search(index, reach)
            for bit in (1, 2, 4, 8, 16, 32, 64, 128):
                frame[index] ^= bit
                if self._holds(frame):
                    return bytes(frame)
                frame[index] ^= bit
        return None

    def with_its_header_mended(self, damaged: memoryview) -> bytes | None:
        return self._flipping(bytearray(damaged), _FRAME_HEADER_BYTES)

    def with_one_bit_flipped(self, damaged: memoryview) -> bytes | None:
        if len(damaged) > min(_limits.BIT_SEARCH_BYTES, self._searchable):
            return None
        if _ZEROED_SECTOR in (frame := bytearray(damaged)):
            return None
        self._searchable -= len(frame)
        return self._flipping(frame, len(frame))

    def _holds(self, frame: bytearray) -> bool:
        try:
            if frames.frame_end(frame, 0) != len(frame) or not frames.has_checksum(frame, 0):
                return False
            size = 0
            for piece in frames.pieces(frame, self._decoder):
                if (size := size + len(piece)) > 4 * _limits.MIB:
                    return False
        except (Torn, NotAFrame, zstandard.ZstdError):
            return False
        return True


def _is_torn(data: Buffer) -> bool:
    try:
        frames.frame_end(data, 0)
    except Torn:
        return True
    except NotAFrame:
        pass
    return False


def _damaged(prober: _Prober, blob: bytes, start: int, end: int) -> Iterator[Stretch]:
    data = memoryview(blob)[start:end]
    last = end == len(blob)
    looks_torn = _is_torn(memoryview(blob)[start:])
    torn = last and looks_torn
    before_zeros = blob[start:end].rstrip(b"\0") if last else data
    if not torn and not before_zeros:
        yield Stretch("zeros", start, data)
    # A wrong bit in a length makes a whole frame look torn, and dsh would cut it off.
    elif mended := prober.with_its_header_mended(data) if torn else prober.with_one_bit_flipped(data):
        yield Stretch("mended", start, mended, looks_torn)
    elif torn:
        yield Stretch("torn", start, data)
    elif last and len(data) - len(before_zeros) > 4 and _is_torn(before_zeros):
        yield Stretch("torn", start, before_zeros)
        yield Stretch("zeros", start + len(before_zeros), data[len(before_zeros) :])
    else:
        yield Stretch("lost", start, data, looks_torn)


def stretches(blob: bytes, max_size: int, bit_search: BitSearch | None) -> Iterator[Stretch]:
    prober = _Prober(max_size, bit_search)
    view = memoryview(blob)
    at = 0
    while at < len(blob):
        if end := prober.verified_end(view, at):
            yield Stretch("sound", at, view[at:end])
        else:
            end = prober.next_frame(blob, at)
            # Neighbouring frames may each have their own fault.
            if at < (own_end := blob.find(MAGIC, at + 1, end)):
                end = own_end
            yield from _damaged(prober, blob, at, end)
        at = end
