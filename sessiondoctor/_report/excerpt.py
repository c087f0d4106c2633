"""The part of a conversation that the user asked for: `--turns`, `--turn`, `--no-tools` and `--no-reasoning`."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from sessiondoctor._conversation.timeline import Kind, TimelineEntry
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr


class TurnRange(NamedTuple):
    first: int
    last: int | None  # None: to the end

    @classmethod
    def parse(cls, text: str) -> "TurnRange":
        match = re.fullmatch(r"([0-9]{1,15})(-([0-9]{1,15})?)?", text.strip())
        if match:
            first = int(match[1])
            last = int(match[3]) if match[3] else None if match[2] else first
            if first >= 1 and (last is None or first <= last):
                return cls(first, last)
        raise DoctorError(tr("--turns takes a turn or a range, such as 3, 3-5 or 3-, and not {text}", text=repr(text)))

    def include(self, turn: int | None) -> bool:
        return turn is not None and self.first <= turn <= (self.last or turn)


def _no_such_turn(turns: TurnRange, highest: int) -> DoctorError:
    if not highest:
        return DoctorError(tr("the session has no turns"))
    return DoctorError(tr("the session has no turn {turn}; its last is turn {last}", turn=turns.first, last=highest))


def _within(turns: TurnRange, entries: Iterable[TimelineEntry]) -> Iterator[TimelineEntry]:
    highest, found = 0, False
    for entry in entries:
        highest = max(highest, entry.turn or 0)
        if turns.include(entry.turn):
            found = True
            yield entry
    if not found:
        raise _no_such_turn(turns, highest)


def _without_tools(entries: Iterable[TimelineEntry]) -> Iterator[TimelineEntry]:
    """A malformed line or a fault's quote may be a tool's too, so they lose their text."""
    for entry in entries:
        if entry.finding:
            yield replace(entry, finding=replace(entry.finding, quote=None))
        elif entry.kind is Kind.MALFORMED:
            yield replace(entry, parts=())
        elif entry.kind not in (Kind.CALL, Kind.RESULT):
            yield entry


class Excerpt(NamedTuple):
    turns: TurnRange | None = None
    with_tools: bool = True
    with_reasoning: bool = True
    with_summaries: bool = True  # those of compactions, which retell earlier turns

    @classmethod
    def parse(cls, turns: str | None, *, with_tools: bool, with_reasoning: bool) -> "Excerpt":
        return cls(None if turns is None else TurnRange.parse(turns), with_tools, with_reasoning)

    def of(self, entries: Iterable[TimelineEntry]) -> Iterable[TimelineEntry]:
        """Raises DoctorError at the end if none of the turns was there."""
        chosen = _within(self.turns, entries) if self.turns else entries
        if not self.with_reasoning:
            chosen = (entry for entry in chosen if entry.kind is not Kind.REASONING)
        if not self.with_summaries:
            chosen = (entry for entry in chosen if entry.kind is not Kind.SUMMARY)
        return chosen if self.with_tools else _without_tools(chosen)
