"""Gets the lines out of a file that may be damaged, with a record of all that was wrong on the way."""

import codecs
import io
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import zstandard
from msgspec import Struct, field, structs

from sessiondoctor import _limits
from sessiondoctor._codec import frames, salvage
from sessiondoctor._codec.pages import PAGE_BYTES
from sessiondoctor._codec.slices import Slices, chunks
from sessiondoctor._errors import OverLimit
from sessiondoctor._language import tr


class Damage(NamedTuple):
    stretch: salvage.Stretch
    line: int


# Is handed a file's lines, some at a time.
Keep = Callable[[list[bytes]], None]


class Decoded(Struct):
    """What there is to say of a file besides its whole lines."""

    # What follows the last line feed, unless it is in a torn frame, which dsh discards by itself.
    unterminated: bytes = b""
    header_alone: bool = True
    torn_mid_line: bool = False  # the last whole frame ends inside a line, which only the torn one completes
    damage: list[Damage] = field(default_factory=list)
    frame_starts: Callable[[], Collection[int]] = frozenset  # gives line numbers


class _Tally:
    """Holds text to the limits without keeping it."""

    def __init__(self, max_size: int) -> None:
        self.max_size = max_size
        self.size = self._lines = self._line = 0

    def add(self, piece: bytes, line_feeds: int) -> None:
        self.size += len(piece)
        self._lines += line_feeds
        self._line = len(piece) - piece.rfind(b"\n") if line_feeds else self._line + len(piece)
        if self.size > self.max_size:
            limit = self.max_size / _limits.MIB
            raise OverLimit(
                tr("it decodes to more than the limit of {limit:,.4g} MiB; --max-size raises the limit", limit=limit)
            )
        if self._line > _limits.LINE_BYTES:
            raise OverLimit(
                tr(
                    "it has a line longer than the limit of {limit} MiB",
                    limit=_limits.LINE_BYTES // _limits.MIB,
                )
            )
        if self._lines > _limits.LINES:
            raise OverLimit(tr("it has more than the limit of {lines:,} lines", lines=_limits.LINES))


class Splitter:
    def __init__(self, max_size: int) -> None:
        self.lines: list[bytes] = []
        self.tally = _Tally(max_size)
        self._partial: list[bytes] = []
        self._taken = self._lines_taken = 0
        self.unfinished = 0  # bytes after the last line feed

    @property
    def held(self) -> int:
        """The bytes of `lines`."""
        return self.tally.size - self._taken - self.unfinished

    @property
    def count(self) -> int:
        """Of all lines so far, taken or not."""
        return self._lines_taken + len(self.lines)

    def take_lines(self) -> list[bytes]:
        self._lines_taken += len(self.lines)
        self._taken += self.held
        lines, self.lines = self.lines, []
        return lines

    def feed(self, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            # On lines as long as a log's, this is several times as fast as bytes.split.
            parts = io.BytesIO(piece).readlines()
            rest = parts.pop() if parts and not piece.endswith(b"\n") else b""
            self.tally.add(piece, len(parts))
            if parts:
                parts[0] = self.take_partial() + parts[0]
                self.lines += [part[:-1] for part in parts]
            self._partial.append(rest)
            self.unfinished += len(rest)

    def take_partial(self) -> bytes:
        unfinished, self._partial = b"".join(self._partial), []
        self.unfinished = 0
        return unfinished


def measure(pieces: Iterable[bytes], max_size: int) -> None:
    tally = _Tally(max_size)
    for piece in pieces:
        tally.add(piece, piece.count(b"\n") if b"\n" in piece else 0)


def _as_two_stretches(blob: bytes, max_size: int) -> list[salvage.Stretch]:
    """The first frame and the rest, if every frame verifies. Going frame by frame is slower."""
    view = memoryview(blob)
    with suppress(zstandard.ZstdError, frames.Torn, frames.NotAFrame):
        first = frames.frame_end(blob, 0)
        if frames.whole_frames_end(blob, first) == len(blob):
            measure(frames.pieces(view), max_size)
            return [salvage.Stretch("sound", 0, view[:first]), salvage.Stretch("sound", first, view[first:])]
    return []


def decode(
    data: Slices,
    keep: Keep,
    *,
    compressed: bool,
    max_size: int = _limits.DECODED_BYTES,
    bit_search: salvage.BitSearch | None = None,
) -> Decoded:
    if not compressed:
        splitter = Splitter(max_size)
        for chunk in chunks(data):
            splitter.feed([chunk])
            keep(splitter.take_lines())
        return Decoded(splitter.take_partial())
    blob = data[:]
    if stretches := _as_two_stretches(blob, max_size):
        decoded = _assemble(stretches, keep, max_size)
        return structs.replace(decoded, frame_starts=cache(partial(frame_starts_in, memoryview(blob))))
    return _assemble(list(salvage.stretches(blob, max_size, bit_search)), keep, max_size)


def frame_starts_in(blob: memoryview) -> set[int]:
    """Decoding frame by frame is slower than in one stream, so a sound file is only read this way on request."""
    starts, line_number, at = set(), 1, 0
    decoder = zstandard.ZstdDecompressor()
    while at < len(blob):
        starts.add(line_number)
        end = frames.frame_end(blob, at)
        line_number += sum(piece.count(b"\n") for piece in frames.pieces(blob[at:end], decoder))
        at = end
    return starts


class _Guard:
    """Yields the text of stretches. Once it swells like no real log, measures all of it before more is kept."""

    def __init__(self, stretches: list[salvage.Stretch], max_size: int) -> None:
        self._readable = [stretch.data for stretch in stretches if stretch.kind in ("sound", "mended", "torn")]
        self._max_size = max_size
        self._unsuspicious = max(32 * _limits.MIB, _limits.SWELLING * sum(map(len, self._readable)))

    def pieces(self, data: frames.Buffer) -> Iterator[bytes]:
        for piece in frames.pieces(data):
            if 0 <= self._unsuspicious < len(piece):
                with suppress(zstandard.ZstdError):
                    measure((text for other in self._readable for text in frames.pieces(other)), self._max_size)
            self._unsuspicious -= len(piece)
            yield piece


def _assemble(stretches: list[salvage.Stretch], keep: Keep, max_size: int) -> Decoded:
    splitter, guard = Splitter(max_size), _Guard(stretches, max_size)
    starts: set[int] = set()
    decoded = Decoded(frame_starts=lambda: starts)
    for stretch in stretches:
        starts.add(splitter.count + 1)
        if stretch.kind != "sound":
            decoded.damage.append(Damage(stretch, splitter.count + 1))
        if stretch.kind in ("sound", "mended"):
            for piece in guard.pieces(stretch.data):
                splitter.feed([piece])
                if splitter.held > PAGE_BYTES:
                    keep(splitter.take_lines())
        elif stretch.kind == "lost":
            splitter.take_partial()
        elif stretch.kind == "torn":
            _add_torn(splitter, decoded, guard.pieces(stretch.data))
        if stretch.start == 0 and stretch.kind != "lost":
            decoded.header_alone = splitter.count == 1 and not splitter.unfinished and stretch.kind != "torn"
    keep(splitter.take_lines())
    decoded.unterminated += splitter.take_partial()
    return decoded


def _add_torn(splitter: Splitter, decoded: Decoded, pieces: Iterator[bytes]) -> None:
    """Keep the whole lines that still decode, as dsh does."""
    earlier, whole = splitter.take_partial(), len(splitter.lines)
    try:
        splitter.feed([earlier])
        splitter.feed(pieces)
    except zstandard.ZstdError:
        del splitter.lines[whole:]
    splitter.take_partial()
    if earlier and len(splitter.lines) == whole:
        decoded.unterminated = earlier
    decoded.torn_mid_line = bool(earlier) and not decoded.unterminated


def first_line(head: bytes) -> bytes:
    """The first line of a log, from as much of the file's start as was read."""
    if head.startswith(frames.MAGIC):
        text = b""
        # A frame at a time, since damage in a later one would otherwise cost the text before it.
        decoder = zstandard.ZstdDecompressor().stream_reader(head, read_across_frames=False)
        with suppress(zstandard.ZstdError):
            while piece := decoder.read(4096):
                text += piece
                if b"\n" in text.lstrip() or len(text) > _limits.MIB:
                    break
        head = text
    return head.removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")[0]
