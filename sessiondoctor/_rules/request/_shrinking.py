"""Chooses what to hide so that a history fits: tool output before turns, and the old before the new."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal

from msgspec import Struct

from sessiondoctor._formats import size
from sessiondoctor._formats.messages import blocks_of, call_line
from sessiondoctor._rules.shared.failures import is_minted
from sessiondoctor._rules.shared.hiding import is_checkpoint, steps_in_view
from sessiondoctor._rules.views.exam import Exam

_NEWEST_TURNS = 2  # of those that got a reply; all later ones count as newest too
_CALLS_NAMED = 8
_NOTE_TOKENS = 60


class Part(Struct, eq=False):
    """A step or a single message of the model's view."""

    rows: list[int]
    turn: int
    tokens: int
    fate: Literal["kept", "without output", "shortened", "hidden"] = "kept"
    text: str = ""  # what the model reads instead

    def become(self, fate: Literal["without output", "shortened"], text: str) -> None:
        if (tokens := size.tokens_in_text(text) + _NOTE_TOKENS) < self.tokens:
            self.fate, self.text, self.tokens = fate, text, tokens


def _text_of(exam: Exam, row: int) -> str:
    blocks = blocks_of(exam.current_event(row))
    return "\n".join(str(block.get("text")) for block in blocks if block.get("type") == "text")


def _without_output(exam: Exam, part: Part) -> str:
    calls = [block for block in blocks_of(exam.current_event(part.rows[0])) if block.get("type") == "tool-call"]
    lines = [f"You said: {size.shortened(said, 300)}"] if (said := _text_of(exam, part.rows[0])) else []
    lines += (f"You called {call_line(call)}" for call in calls[:_CALLS_NAMED])
    if calls[_CALLS_NAMED:]:
        lines.append(f"You made {len(calls) - _CALLS_NAMED} more calls.")
    lines += (size.shortened(_text_of(exam, row), 300) for row in part.rows if row in exam.surface.humans)
    return "\n".join(lines)


class Shrinking:
    def __init__(self, exam: Exam) -> None:
        self._exam = exam
        self.parts = [self._part(rows) for rows in steps_in_view(exam)]
        self.tokens = sum(part.tokens for part in self.parts)

    def _part(self, rows: list[int]) -> Part:
        origin = rows[0]
        while is_minted(self._exam, origin) and origin in self._exam.surface.spans:  # a note from an earlier cure
            origin = self._exam.surface.spans[origin][0]
        turn = self._exam.turns.at(origin)
        tokens = sum(size.tokens_in_event(self._exam.current_event(row)) for row in rows)
        return Part(rows, turn.number if turn else 0, tokens)

    def _kind(self, part: Part) -> str:
        return self._exam.kinds[part.rows[0]]

    def _landmarks(self) -> set[int]:
        """The first prompt, and the latest summary."""
        surface = self._exam.surface
        summaries = [row for row in self._exam.visible if is_checkpoint(self._exam, row)]
        return {*sorted(surface.humans)[:1], *sorted(summaries)[-1:]}

    def _shrink(self, parts: Iterable[Part], excess: int, longest: int) -> int:
        """Largest first, and the oldest among equals. Returns what is left of the excess."""
        for part in sorted(parts, key=lambda part: -part.tokens):
            if excess <= 0:
                break
            before = part.tokens
            if part.fate == "kept" and len(part.rows) > 1:
                part.become("without output", _without_output(self._exam, part))
            elif part.fate == "kept" and part.tokens > longest:
                part.become("shortened", size.shortened(_text_of(self._exam, part.rows[0]), longest // 2))
            excess -= before - part.tokens
        return excess

    def _hide_turns(self, parts: list[Part], excess: int) -> int:
        for nth, (_, turn) in enumerate(groupby(parts, key=lambda part: part.turn)):
            if excess <= 0:
                break
            excess += 2 * _NOTE_TOKENS if nth == 0 else 0
            for part in turn:
                excess -= part.tokens
                part.fate, part.tokens = "hidden", 0
        return excess

    def fit(self, budget: int) -> None:
        parts = [part for part in self.parts if self._kind(part) != "system/message"]
        answered = sorted({part.turn for part in parts if self._kind(part) == "assistant/message"})
        newest_from = min(answered[-_NEWEST_TURNS:], default=0)
        landmarks = self._landmarks()
        rest = [part for part in parts if part.rows[0] not in landmarks]
        older = [part for part in rest if part.turn < newest_from]
        newest = [part for part in rest if part.turn >= newest_from]
        longest = max(budget // 4, 400)

        # If the newest turns alone are too large, hiding older ones would not help.
        self._shrink(newest, sum(part.tokens for part in newest) - budget * 3 // 4, longest)
        excess = sum(part.tokens for part in self.parts) - budget
        excess = self._shrink(older, excess, longest)
        excess = self._hide_turns(older, excess)
        excess = self._shrink(parts, excess, longest)
        # A turn of hundreds of steps can be too large even without its output.
        steps = [part for part in newest if len(part.rows) > 1][:-1]
        for part in steps:
            if excess > 0:
                excess -= part.tokens
                part.fate, part.tokens = "hidden", 0

    def runs(self) -> Iterator[list[Part]]:
        """Neighbours that share a fate, and so a note."""
        for fate, run in groupby(self.parts, key=lambda part: part.fate):
            if fate == "shortened":
                yield from ([part] for part in run)
            elif fate != "kept":
                yield list(run)
