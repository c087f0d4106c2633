"""What the checks of a file look at: its lines, read as leniently as can be, and all that dsh would stumble over."""

from collections import Counter
from functools import cached_property

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.log_text import Follower, LogText, read_log
from sessiondoctor._codec.pages import joined
from sessiondoctor._codec.salvage import BitSearch
from sessiondoctor._codec.slices import Slices
from sessiondoctor._codec.values import Json, count
from sessiondoctor._formats.events import events_of_type
from sessiondoctor._formats.format import is_beyond_us, version_in
from sessiondoctor._formats.vocabulary import INBOX, MESSAGES
from sessiondoctor._log import Log
from sessiondoctor._rules.views.context import LogContext


def is_a_header(first: Json) -> bool:
    has_counts = None not in (version_in(first), count(first.get("createdAt")))
    return first.get("type") == "session" and has_counts and isinstance(first.get("id"), str)


def is_of_a_known_format(first: Json) -> bool:
    return is_a_header(first) and not is_beyond_us(version_in(first))


class LogFile(LogText, frozen=True, eq=False, dict=True, kw_only=True):
    """A cure returns a copy without its flaw. Writing the log out again is what really removes it."""

    context: LogContext
    is_stray: bool = False  # dsh does not look for it under this name

    @classmethod
    def of(cls, log: Log, context: LogContext) -> "LogFile":
        """The file that writing a log would give."""
        return cls(
            compressed=context.compressed,
            lines=joined([log.header_line], log.lines),
            line_numbers=range(1, len(log.lines) + 2),
            context=context,
            is_stray=context.is_stray,
        )

    @classmethod
    def of_text(cls, text: LogText, context: LogContext) -> "LogFile":
        members = {name: getattr(text, name) for name in LogText.__struct_fields__}
        return cls(**members, context=context, is_stray=context.is_stray)

    @cached_property
    def header(self) -> Json:
        return (loads_object(self.lines[0]) or {}) if self.lines else {}

    @cached_property
    def rows_with_words(self) -> Counter[str]:
        """How many there are of each type."""
        return Counter(event["type"] for event in events_of_type(self.lines, *MESSAGES, INBOX))

    @property
    def has_header(self) -> bool:
        return is_a_header(self.header)

    def log(self) -> Log | None:
        if not is_of_a_known_format(self.header):
            return None
        return Log(self.lines[0], self.header, self.lines[1:], self.line_numbers[1:], self.frame_starts)


def read_log_file(
    data: Slices,
    context: LogContext,
    bit_search: BitSearch | None = None,
    follow: Follower | None = None,
    *,
    salvage: bool = True,
) -> LogFile:
    text = read_log(
        data,
        context.max_size,
        is_named_compressed=context.compressed,
        bit_search=bit_search,
        follow=follow,
        salvage=salvage,
    )
    return LogFile.of_text(text, context)
