"""How a fault is traced to the cure that caused it.

A cure that gives something up leaves a `Gap`. A fault that consists in something being absent says what is `Missing`,
and between which rows. If the two meet, the fault is that cure's doing, and the consent to it covers the tidying.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sessiondoctor._log import Log

UNREADABLE_TEXT = "unreadable text"
UNKNOWN_EVENTS = "unknown events"


class Gap(NamedTuple):
    """Told by the line numbers on both sides, since those stay the same while rows come and go."""

    line_before: int | None
    line_after: int | None
    held: str  # an event type, or one of the two constants above

    @classmethod
    def before_row(cls, log: Log, row: int, held: str) -> "Gap":
        return cls(log.origins[row - 1] if row else 1, log.origins[row], held)

    @classmethod
    def in_place_of(cls, log: Log, row: int, held: str) -> "Gap":
        following = log.origins[row + 1] if row + 1 < len(log.lines) else None
        return cls(log.origins[row - 1] if row else 1, following, held)


class Missing(NamedTuple):
    lines: Sequence[int | None]  # it would have stood between two of these
    could_be: Collection[str]

    @classmethod
    def event(cls, log: Log, after: int, before: int, *types: str) -> "Missing":
        """An event of one of these types, between two rows. Row 0 as `after` takes in the start of the log."""
        lines = log.origins[after : before + 1]
        return cls([1, *lines] if after == 0 else lines, (UNKNOWN_EVENTS, *types))

    @classmethod
    def text(cls, line_before: int | None, line_after: int) -> "Missing":
        return cls((line_before, line_after), (UNREADABLE_TEXT,))

    def is_explained_by(self, gap: Gap) -> bool:
        if gap.held not in self.could_be:
            return False
        starts_inside = gap.line_before is not None and gap.line_before in self.lines[:-1]
        return starts_inside or (gap.line_after is not None and gap.line_after in self.lines[1:])
