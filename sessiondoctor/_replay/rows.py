"""What the trackers of one replay share: each row's type and seq."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from sessiondoctor._codec.values import Json, count
from sessiondoctor._log import Log

Handler = Callable[[int, Json, Json], None]  # the row, its event, and the event's data
NO_SEQ = -1


class Rows:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.format = log.format
        self.kinds: list[str] = []
        self.seqs: list[int] = []
        self.widths: dict[int, int] = {}  # how many events each packed row stands for

    @property
    def seed_length(self) -> int:
        """How many events the header says were inherited. Only the old formats count them there."""
        return count(self.log.header.get("seedLength")) or 0

    def width(self, row: int) -> int:
        return self.widths.get(row, 1)

    def seq_after(self, row: int) -> int:
        return self.seqs[row] + self.width(row)

    def row_of(self, seq: Any) -> int | None:
        wanted = count(seq)
        if wanted is None:
            return None
        row = bisect_right(self.seqs, wanted) - 1
        return row if row >= 0 and wanted < self.seq_after(row) else None

    def earlier_row(self, seq: Any, than: int) -> int | None:
        row = self.row_of(seq)
        return row if row is not None and row < than else None

    def of_kind(self, *kinds: str) -> list[int]:
        return [row for row, kind in enumerate(self.kinds) if kind in kinds]

    def last_before(self, row: int, *kinds: str) -> int:
        """The nearest earlier row of one of these types, or the start of the log."""
        return next((earlier for earlier in reversed(range(row)) if self.kinds[earlier] in kinds), 0)
