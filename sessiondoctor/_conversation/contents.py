"""All that can be read of one session, for `show` and `export`."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json
from sessiondoctor._results import SessionResult


class Contents(Struct, frozen=True):
    result: SessionResult
    lines: Sequence[bytes]
    line_numbers: Sequence[int]

    @property
    def header(self) -> Json:
        first = loads_object(self.lines[0]) or {}
        return first if first.get("type") == "session" else {}

    def rows(self) -> Iterator[tuple[int, bytes, Json | None]]:
        """Each line with its number, and parsed if it can be."""
        return ((number, line, loads_object(line)) for number, line in zip(self.line_numbers, self.lines, strict=True))
