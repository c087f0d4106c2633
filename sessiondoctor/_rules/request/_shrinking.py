"""Chooses what to hide so that a history fits: tool output before turns, and the old before the new."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal

from msgspec import Struct

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._conversation.tool_calls import Status
from sessiondoctor._formats import size
from sessiondoctor._formats.messages import blocks_of
from sessiondoctor._rules.shared.accepted import is_minted, is_unaccepted
from sessiondoctor._rules.shared.actions import actions_by_reply
from sessiondoctor._rules.shared.hiding import answers_among, is_checkpoint, steps_in_view
from sessiondoctor._rules.shared.request_size import rows_that_dsh_puts_back, tokens_by_row
from sessiondoctor._rules.views.exam import Exam

_NEWEST_TURNS = 2  # of those that got a reply; all later ones count as newest too
_CALLS_NAMED = 8
_NOTE_TOKENS = 60

Fate = Literal["kept", "without output", "shortened", "hidden", "repeated"]


class Part(Struct, eq=False):
    """A step or a single message of the model's view."""

    rows: list[int]
    turn: int
    tokens: int
    answer_tokens: int  # of what the user answered in it, which stays whatever its fate
    fate: Fate = "kept"
    text: str = ""  # what the model reads instead

    def become(self, fate: Fate, text: str = "") -> int:
        """Unless that gains nothing. Returns the tokens that it saves."""
        tokens = self.answer_tokens + (size.tokens_in_text(text) + _NOTE_TOKENS if text else 0)
        saved = max(self.tokens - tokens, 0)
        if saved or fate == "hidden":
            self.fate, self.text, self.tokens = fate, text, tokens
        return saved


def _text_of(exam: Exam, row: int) -> str:
    blocks = blocks_of(exam.current_event(row))
    return "\n".join(str(block.get("text")) for block in blocks if block.get("type") == "text")


def _without_output(exam: Exam, part: Part) -> str:
    reply = part.rows[0]
    actions = exam.shared(actions_by_reply).get(reply, [])
    troubled_first = sorted(range(len(actions)), key=lambda nth: actions[nth].status is Status.WORKED)
    named, others = sorted(troubled_first[:_CALLS_NAMED]), [actions[nth] for nth in troubled_first[_CALLS_NAMED:]]
    lines = [f"You said: {size.shortened(said, 300)}"] if (said := _text_of(exam, reply)) else []
    lines += (actions[nth].line for nth in named)
    if others:
        worked = sum(action.status is Status.WORKED for action in others)
        lines.append(f"You made {len(others)} more calls, of which {worked} worked.")
    lines += (size.shortened(_text_of(exam, row), 300) for row in part.rows if row in exam.surface.humans)
    return "\n".join(lines)


class Shrinking:
    def __init__(self, exam: Exam) -> None:
        self._exam = exam
        self._fixed = exam.shared(rows_that_dsh_puts_back)
        self._in_view = [self._part(rows) for rows in steps_in_view(exam)]
        self.parts = [part for part in self._in_view if part.rows[0] not in self._fixed]

    def _part(self, rows: list[int]) -> Part:
        exam, origin = self._exam, rows[0]
        while is_minted(exam, origin) and origin in exam.surface.spans:  # a note from an earlier cure
            origin = exam.surface.spans[origin][0]
        turn = exam.turns.at(origin)
        tokens = sum(exam.shared(tokens_by_row)[row] for row in rows)
        answer_tokens = sum(size.tokens_in_text(answer) + size.PER_BLOCK for answer in answers_among(exam, rows))
        return Part(rows, turn.number if turn else 0, tokens, answer_tokens)

    def _kind(self, part: Part) -> str:
        return self._exam.kinds[part.rows[0]]

    def _landmarks(self) -> set[int]:
        """The first prompt, and the latest summary."""
        surface = self._exam.surface
        summaries = [row for row in self._exam.visible if is_checkpoint(self._exam, row)]
        return {*sorted(surface.humans)[:1], *sorted(summaries)[-1:]}

    def _hide_repeats(self) -> None:
        """A prompt that got no answer is often sent again and again. The last of them says it all."""
        exam, seen = self._exam, set()
        for part in reversed(self.parts):
            if (row := part.rows[0]) in exam.surface.humans and is_unaccepted(exam, row):
                content = dumps(blocks_of(exam.current_event(row)))
                if content in seen and part.tokens > _NOTE_TOKENS:
                    part.become("repeated")
                seen.add(content)

    def _shrink(self, parts: Iterable[Part], excess: int, longest: int) -> int:
        """Largest first, and the oldest among equals. Returns what is left of the excess."""
        for part in sorted(parts, key=lambda part: -part.tokens):
            if excess <= 0:
                break
            if part.fate == "kept" and len(part.rows) > 1:
                excess -= part.become("without output", _without_output(self._exam, part))
            elif part.fate in ("kept", "shortened") and part.tokens > longest:
                excess -= part.become("shortened", size.shortened(_text_of(self._exam, part.rows[0]), longest // 2))
        return excess

    def _hide(self, groups: Iterable[Iterable[Part]], excess: int) -> int:
        for nth, group in enumerate(groups):
            if excess <= 0:
                break
            excess += 2 * _NOTE_TOKENS if nth == 0 else 0
            excess -= sum(part.become("hidden") for part in group)
        return excess

    def fit(self, budget: int) -> None:
        self._hide_repeats()
        parts = [part for part in self.parts if part.fate == "kept"]
        answered = sorted({part.turn for part in parts if self._kind(part) == "assistant/message"})
        newest_from = min(answered[-_NEWEST_TURNS:], default=0)
        landmarks = self._landmarks()
        rest = [part for part in parts if part.rows[0] not in landmarks]
        older = [part for part in rest if part.turn < newest_from]
        newest = [part for part in rest if part.turn >= newest_from]
        longest = max(budget // 4, 400)

        # If the newest turns alone are too large, hiding older ones would not help.
        self._shrink(newest, sum(part.tokens for part in newest) - budget * 3 // 4, longest)
        excess = sum(part.tokens for part in parts) - budget
        excess = self._shrink(older, excess, longest)
        excess = self._hide((turn for _, turn in groupby(older, key=lambda part: part.turn)), excess)
        excess = self._shrink(parts, excess, longest)
        # A turn of hundreds of steps can be too large even without its output, and so can many unanswered prompts.
        steps = [part for part in newest if len(part.rows) > 1]
        excess = self._hide(([part] for part in steps[:-1]), excess)
        self._hide(([part] for part in newest[:-1] if part.fate != "hidden"), excess)

    def runs(self) -> Iterator[list[Part]]:
        """Neighbours that share a fate, and so a note."""
        for fate, run in groupby(self._in_view, key=lambda part: part.fate):
            if fate == "shortened":
                yield from ([part] for part in run)
            elif fate != "kept":
                yield list(run)
