"""A session log in memory: rows stay bytes, and are parsed when someone asks.

`row` is always an index into `Log.lines`, which starts after the header. A line number counts the lines of a file from
1, and is what users see.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from msgspec import Struct, structs

from sessiondoctor._codec import frames
from sessiondoctor._codec.jsjson import dumps, loads
from sessiondoctor._codec.pages import gathered
from sessiondoctor._codec.values import Json, string
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.directories import FolderMove, moved_lines
from sessiondoctor._formats.format import Format, format_of
from sessiondoctor._language import tr


class Log(Struct, frozen=True, dict=True):
    header_line: bytes
    header: Json
    lines: Sequence[bytes]
    # For each row, its line number in the file that was read; negative for a row that was added after that line.
    origins: Sequence[int]
    # The line numbers at which the frames of that file start. Only a log with several writers needs them.
    frame_starts: Callable[[], Collection[int]] = frozenset

    @classmethod
    def new(cls, header: Json, new_lines: Iterable[bytes]) -> "Log":
        """One that comes from no file."""
        lines = gathered(new_lines)
        return cls(dumps(header), header, lines, range(2, len(lines) + 2))

    @cached_property
    def format(self) -> Format:
        return format_of(self.header)

    @cached_property
    def size(self) -> int:
        return sum(map(len, self.lines)) + len(self.lines)

    def all_lines(self) -> Iterator[bytes]:
        """The header's too."""
        return chain([self.header_line], self.lines)

    def encode(self, *, compressed: bool) -> bytes:
        """The bytes of its file. They are decoded again, to check that they hold exactly these lines."""
        data = frames.encode(self.header_line, self.lines, compressed=compressed)
        if not frames.holds_exactly(data, self.header_line, self.lines, compressed=compressed):
            raise DoctorError(tr("the new log failed its check, and was not written"))
        return data

    def event(self, row: int) -> Json:
        """A fresh copy, free to change."""
        event: Json = loads(self.lines[row])
        return event

    def line_number(self, row: int) -> int:
        return abs(self.origins[row])

    def in_workspace(self, cwd: str | None) -> "Log":
        """As `move` would leave it. None leaves it where it is."""
        old = string(self.header.get("cwd"))
        if cwd is None or cwd == self.header.get("cwd"):
            return self
        changes = moved_lines(self.lines, FolderMove((old,), cwd)) if old else {}
        header, lines = (
            self.header | {"cwd": cwd},
            gathered(changes.get(line, line) for line in self.lines) if changes else self.lines,
        )
        return structs.replace(self, header_line=dumps(header), header=header, lines=lines)

    def only(self, rows: Sequence[int]) -> "Log":
        """These rows as they are, without renumbering."""
        return structs.replace(
            self, lines=gathered(self.lines[row] for row in rows), origins=[self.origins[row] for row in rows]
        )
