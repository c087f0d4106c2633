"""All that can be read of one session, for `show` and `export`."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats.vocabulary import CHUNKS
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

    def groups(self) -> Iterator[tuple[list[bytes], list[Json]]]:
        """Each line by itself, but the chunk rows of one attempt together. A line that is no object has no event."""
        lines: list[bytes] = []
        events: list[Json] = []
        for _, line, event in self.rows():
            is_chunk = event is not None and str(event.get("type")) in CHUNKS
            if events and (not is_chunk or dig(events[-1], "data", "chunk", "type") == "finish"):
                yield lines, events
                lines, events = [], []
            if event is not None and is_chunk:
                lines.append(line)
                events.append(event)
            else:
                yield [line], [] if event is None else [event]
        if events:
            yield lines, events
