"""`read_log`, the one way from a file's bytes to its lines.

A file whose frames are sound, but for a torn tail, is streamed by `sound`. Any other is salvaged by `reader`. Either
way, only a few pages of a large log's text are in memory at a time.
"""

import codecs
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache

from msgspec import Struct

from sessiondoctor._codec import frames, reader, sound
from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.pages import LineCollector
from sessiondoctor._codec.reader import Damage
from sessiondoctor._codec.salvage import BitSearch
from sessiondoctor._codec.slices import Slices
from sessiondoctor._errors import OverLimit
from sessiondoctor._limits import DECODED_BYTES, MIB, SWELLING

_WORTH_FOLLOWING = 2 * MIB  # a smaller file's lines are all held anyway, and taking turns with zstd only slows both

# Is given the lines as they are decoded, and a way to look up those that it has had. If the first runs out without an
# error, it has seen exactly the lines that `read_log` returns.
Follower = Callable[[Iterator[bytes], Sequence[bytes]], None]


class LogText(Struct, frozen=True, eq=False, kw_only=True):
    """All lines that can be read, on both sides of any damage, and all that dsh would stumble over on the way."""

    compressed: bool
    lines: Sequence[bytes]  # the header's too, but no blank ones
    line_numbers: Sequence[int]
    frame_starts: Callable[[], Collection[int]] = frozenset  # gives the numbers of the lines that start a frame
    damage: Sequence[Damage] = ()
    blank_lines: Sequence[int] = ()
    is_utf16: bool = False
    has_byte_order_mark: bool = False
    header_alone: bool = True
    lacks_line_feed: bool = False
    torn_mid_line: bool = False
    ends_mid_line: bool = False  # a plain file, with half a line that dsh discards


def _is_a_whole_row(unterminated: bytes) -> bool:
    return loads_object(unterminated.removeprefix(codecs.BOM_UTF8)) is not None


def _streamed(data: Slices, compressed: bool, max_size: int, follow: Follower | None) -> LogText:
    stream, collector = sound.Stream(data, compressed=compressed, max_size=max_size), LineCollector()
    if _is_a_whole_row(stream.tail.unterminated):
        raise sound.NotSound
    arriving = stream.read_into(collector)
    if follow:
        follow(arriving, collector.growing_lines())
    for _ in arriving:
        pass
    lines = collector.lines()
    before_tail = len(lines) - len(stream.tail_lines)

    def frame_starts() -> set[int]:
        whole_frames = reader.frame_starts_in(memoryview(data[: stream.tail_start]))
        return whole_frames | {before_tail + number for number in stream.tail.frame_starts()}

    damage = [
        Damage(stretch._replace(start=stream.tail_start + stretch.start), before_tail + number)
        for stretch, number in stream.tail.damage
    ]
    return LogText(
        compressed=compressed,
        lines=lines,
        line_numbers=range(1, len(lines) + 1),
        frame_starts=cache(frame_starts) if compressed else frozenset,
        damage=damage,
        ends_mid_line=bool(stream.tail.unterminated),
    )


class _Tidier:
    """Collects lines without what an editor leaves: a byte order mark, and blank lines."""

    def __init__(self) -> None:
        self.collector = LineCollector()
        self.seen = 0
        self.first_line = b""
        self.blank_lines: list[int] = []

    def add(self, lines: list[bytes]) -> None:
        if lines and not self.seen:
            self.first_line = lines[0]
            lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
        numbered = enumerate(lines, self.seen + 1)
        self.seen += len(lines)
        if b"" in lines or any(map(bytes.isspace, lines)):
            self.blank_lines += (number for number, line in numbered if not line.strip())
            lines = [line for line in lines if line.strip()]
        if lines:
            self.collector.add(lines)

    def line_numbers(self) -> Sequence[int]:
        numbers, blank = range(1, self.seen + 1), set(self.blank_lines)
        return [number for number in numbers if number not in blank] if blank else numbers


def _salvaged(data: Slices, compressed: bool, max_size: int, bit_search: BitSearch | None) -> LogText:
    tidier = _Tidier()
    decoded = reader.decode(data, tidier.add, compressed=compressed, max_size=max_size, bit_search=bit_search)
    lacks_line_feed = _is_a_whole_row(decoded.unterminated)
    # Half a last line in a plain log is a write that was cut short, which dsh discards by itself.
    ends_mid_line = bool(decoded.unterminated) and tidier.seen > 0 and not (lacks_line_feed or compressed)
    if decoded.unterminated and not ends_mid_line:
        tidier.add([decoded.unterminated])
    return LogText(
        compressed=compressed,
        lines=tidier.collector.lines(),
        line_numbers=tidier.line_numbers(),
        frame_starts=decoded.frame_starts,
        damage=decoded.damage,
        blank_lines=tidier.blank_lines,
        is_utf16=tidier.first_line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)),
        has_byte_order_mark=tidier.first_line.startswith(codecs.BOM_UTF8),
        header_alone=decoded.header_alone,
        lacks_line_feed=lacks_line_feed,
        torn_mid_line=decoded.torn_mid_line,
        ends_mid_line=ends_mid_line,
    )


def read_log(
    data: Slices,
    max_size: int = DECODED_BYTES,
    *,
    is_named_compressed: bool = False,
    bit_search: BitSearch | None = None,
    follow: Follower | None = None,
    salvage: bool = True,
) -> LogText:
    """`follow` is called only for a large file, to spare its caller a second decoding.

    Salvaging holds the file in memory. A caller that has a better way asks for NotSound instead.
    """
    head = data[: frames.TELLING_BYTES]
    compressed = frames.looks_compressed(head) or (is_named_compressed and not frames.looks_like_text(head))
    with suppress(sound.NotSound):
        if follow and len(data) >= _WORTH_FOLLOWING:
            with suppress(OverLimit):  # text that swells like no real log is measured before anyone works on it
                return _streamed(data, compressed, min(max_size, SWELLING * len(data)), follow)
        return _streamed(data, compressed, max_size, None)
    if not salvage:
        raise sound.NotSound
    return _salvaged(data, compressed, max_size, bit_search)
