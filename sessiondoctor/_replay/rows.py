"""What the trackers of one replay share: each row's type and seq, and the breaches found so far."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any, NamedTuple

from sessiondoctor._log import Json, Log, count

Handler = Callable[[int, Json, Json], None]  # the row, its event, and the event's data


class Breach(NamedTuple):
    """`native` if even a reader that checks no lifecycles refuses it."""

    row: int
    detail: str
    native: bool = False


class Rows:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.version = log.version
        self.kinds: list[str] = []
        self.seqs: list[int] = []  # -1 where a row has none
        self.widths: dict[int, int] = {}  # how many events each packed row stands for
        self.breaches: dict[str, list[Breach]] = {}

    def breach(self, rule: str, row: int, detail: str, *, native: bool = False) -> None:
        self.breaches.setdefault(rule, []).append(Breach(row, detail, native))

    def width(self, row: int) -> int:
        return self.widths.get(row, 1)

    def row_of(self, seq: Any) -> int | None:
        wanted = count(seq)
        if wanted is None:
            return None
        row = bisect_right(self.seqs, wanted) - 1
        return row if row >= 0 and wanted < self.seqs[row] + self.width(row) else None

    def earlier_row(self, seq: Any, than: int) -> int | None:
        row = self.row_of(seq)
        return row if row is not None and row < than else None

    def of_kind(self, *kinds: str) -> list[int]:
        return [row for row, kind in enumerate(self.kinds) if kind in kinds]
