"""What the checks of a file look at: its lines, read as leniently as can be, and all that dsh would stumble over."""

import codecs
from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property
from itertools import chain

from msgspec import Struct, structs

from sessiondoctor._codec import frames, reader, sound
from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.pages import gathered
from sessiondoctor._codec.reader import Damage
from sessiondoctor._codec.salvage import BitSearch
from sessiondoctor._codec.values import Json, count
from sessiondoctor._formats.format import is_beyond_us
from sessiondoctor._log import Log
from sessiondoctor._rules.views.context import LogContext


def is_a_header(first: Json) -> bool:
    has_counts = None not in (count(first.get("version")), count(first.get("createdAt")))
    return first.get("type") == "session" and has_counts and isinstance(first.get("id"), str)


def is_of_a_known_format(first: Json) -> bool:
    return is_a_header(first) and not is_beyond_us(first["version"])


class LogFile(Struct, frozen=True, eq=False, dict=True):
    """A cure returns a copy without its flaw. Writing the log out again is what really removes it."""

    context: LogContext
    compressed: bool
    lines: Sequence[bytes]  # the header's too, but no blank ones
    line_numbers: Sequence[int]
    frame_starts: Callable[[], Collection[int]] = tuple
    damage: Sequence[Damage] = ()
    blank_lines: Sequence[int] = ()
    is_utf16: bool = False
    has_byte_order_mark: bool = False
    header_alone: bool = True
    lacks_line_feed: bool = False
    torn_mid_line: bool = False
    is_stray: bool = False  # dsh does not look for it under this name

    @classmethod
    def of(cls, log: Log, context: LogContext) -> "LogFile":
        """The file that writing a log would give."""
        return cls(
            context,
            context.compressed,
            gathered(chain([log.header_line], log.lines)),
            range(1, len(log.lines) + 2),
            is_stray=context.is_stray,
        )

    @cached_property
    def header(self) -> Json:
        return (loads_object(self.lines[0]) or {}) if self.lines else {}

    @property
    def has_header(self) -> bool:
        return is_a_header(self.header)

    def log(self) -> Log | None:
        if not is_of_a_known_format(self.header):
            return None
        return Log(self.lines[0], self.header, self.lines[1:], self.line_numbers[1:], self.frame_starts)


def _is_blank(line: bytes) -> bool:
    return not line or line.isspace()


def is_compressed(data: sound.Slices, context: LogContext) -> bool:
    head = data[: frames.TELLING_BYTES]
    return frames.looks_compressed(head) or (context.compressed and not frames.looks_like_text(head))


def sound_file(data: sound.Slices, lines: Sequence[bytes], context: LogContext) -> LogFile:
    compressed = is_compressed(data, context)
    frame_starts = cache(lambda: reader.frame_starts_in(memoryview(data[:])) if compressed else ())
    return LogFile(context, compressed, lines, range(1, len(lines) + 1), frame_starts, is_stray=context.is_stray)


def read_log_file(data: sound.Slices, context: LogContext, bit_search: BitSearch | None = None) -> LogFile:
    compressed = is_compressed(data, context)
    if lines := sound.lines_if_sound(data, compressed=compressed, max_size=context.max_size):
        return sound_file(data, lines, context)
    decoded = reader.decode(data[:], compressed=compressed, max_size=context.max_size, bit_search=bit_search)
    return structs.replace(_with_its_flaws(decoded, context), is_stray=context.is_stray)


def _with_its_flaws(decoded: reader.Decoded, context: LogContext) -> LogFile:
    compressed = decoded.compressed
    lines, rest = decoded.lines, decoded.unterminated
    is_utf16 = decoded.is_utf16
    lacks_line_feed = loads_object(rest.removeprefix(codecs.BOM_UTF8)) is not None
    # Half a last line in a plain log is a write that was cut short, which dsh discards by itself.
    if lacks_line_feed or (rest and (compressed or not lines)):
        lines.append(rest)
    has_byte_order_mark = bool(lines) and lines[0].startswith(codecs.BOM_UTF8)
    if has_byte_order_mark:
        lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)

    line_numbers: Sequence[int] = range(1, len(lines) + 1)
    blank_lines = []
    if b"" in lines or any(map(bytes.isspace, lines)):
        blank_lines = [number for number, line in enumerate(lines, 1) if _is_blank(line)]
        line_numbers = [number for number, line in enumerate(lines, 1) if not _is_blank(line)]
        lines = [lines[number - 1] for number in line_numbers]
    return LogFile(
        context,
        compressed,
        lines,
        line_numbers,
        frame_starts=decoded.frame_starts,
        damage=decoded.damage,
        blank_lines=blank_lines,
        is_utf16=is_utf16,
        has_byte_order_mark=has_byte_order_mark,
        header_alone=decoded.header_alone,
        lacks_line_feed=lacks_line_feed,
        torn_mid_line=decoded.torn_mid_line,
    )
