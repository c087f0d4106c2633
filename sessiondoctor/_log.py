"""A session log in memory: rows stay bytes, and are parsed when someone asks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sessiondoctor._codec.jsjson import loads

Json = dict[str, Any]

# What reading a row of the wrong shape raises. Validation reports such a row; other code steps over it.
MALFORMED = (AttributeError, LookupError, TypeError)


@dataclass(frozen=True)
class Log:
    header_line: bytes
    header: Json
    lines: list[bytes]
    # For each row, its line number in the file that was read; negative for a row added at that line.
    origins: Sequence[int]

    @property
    def version(self) -> int:
        return int(self.header["version"])

    @property
    def size(self) -> int:
        return sum(map(len, self.lines)) + len(self.lines)

    def event(self, row: int) -> Json:
        """A fresh copy, free to change."""
        event: Json = loads(self.lines[row])
        return event

    def only(self, rows: Sequence[int]) -> "Log":
        """These rows as they are, without renumbering."""
        return Log(self.header_line, self.header, [self.lines[r] for r in rows], [self.origins[r] for r in rows])


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path, or None where the row is not shaped that way."""
    try:
        for step in path:
            if isinstance(value, str):
                return None
            value = value[step]
    except MALFORMED:
        return None
    return value


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def count(value: Any) -> int | None:
    """A non-negative integer as JavaScript sees one: 1.0 is, and true is not."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < 2**53 else None
