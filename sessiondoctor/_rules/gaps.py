"""How a fault is traced to the cure that caused it.

A cure that gives something up leaves a `Gap`. A fault that consists in something being absent says what is `Missing`,
and between which rows. If the two meet, the fault is that cure's doing, and the consent to it covers the tidying.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Generic, TypeVar

from msgspec import Struct

from sessiondoctor._log import Log

UNREADABLE_TEXT = "unreadable text"
UNKNOWN_EVENTS = "unknown events"
REPLY_TO_RESULTS = "a reply to results"

_Cause = TypeVar("_Cause")


class Gap(Struct, frozen=True):
    """Told by the line numbers on both sides, since those stay the same while rows come and go."""

    line_before: int | None
    line_after: int | None
    held: str  # an event type, or one of the constants above

    @classmethod
    def before_row(cls, log: Log, row: int, held: str) -> "Gap":
        return cls(log.origins[row - 1] if row else 1, log.origins[row], held)

    @classmethod
    def of_a_reply(cls, log: Log, message_row: int) -> "Gap":
        """Before a message that a cure makes follow a tool result."""
        return cls(None, log.origins[message_row], REPLY_TO_RESULTS)

    @classmethod
    def in_place_of(cls, log: Log, row: int, held: str) -> "Gap":
        following = log.origins[row + 1] if row + 1 < len(log.lines) else None
        return cls(log.origins[row - 1] if row else 1, following, held)


class Missing(Struct, frozen=True):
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


class Gaps(Generic[_Cause]):
    """Those that cures have left, each with the rule whose consent covers it. They are looked up by their lines."""

    def __init__(self, causes: Mapping[Gap, _Cause]) -> None:
        self.causes: dict[Gap, _Cause] = {}
        self._starting_after: dict[int | None, list[Gap]] = defaultdict(list)
        self._ending_before: dict[int | None, list[Gap]] = defaultdict(list)
        for gap, cause in causes.items():
            self.add(gap, cause)

    def add(self, gap: Gap, cause: _Cause) -> None:
        if gap not in self.causes and gap.line_before is not None:
            self._starting_after[gap.line_before].append(gap)
        if gap not in self.causes and gap.line_after is not None:
            self._ending_before[gap.line_after].append(gap)
        self.causes[gap] = cause

    def cause_of(self, missing: Missing) -> _Cause | None:
        """That of a gap which starts or ends where the missing thing would have stood, and may have held it."""
        starting = (gap for line in missing.lines[:-1] for gap in self._starting_after.get(line, ()))
        ending = (gap for line in missing.lines[1:] for gap in self._ending_before.get(line, ()))
        return next((self.causes[gap] for gap in chain(starting, ending) if gap.held in missing.could_be), None)
