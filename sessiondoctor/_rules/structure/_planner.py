"""Plans the boundaries that make turns and steps nest and count up."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from sessiondoctor._codec.values import count, dig
from sessiondoctor._edit.edits import Drop, Edit, Insert, Move, Replace
from sessiondoctor._formats.builders import boundary
from sessiondoctor._formats.vocabulary import CHUNKS
from sessiondoctor._rules.views.exam import Exam

_IN_A_STEP = CHUNKS | {
    "step/start", "step/end", "assistant/message", "assistant/attempt", "system/message", "developer/message",
    "tool/call", "tool/result", "llm/retry", "llm/retry-started",
}  # fmt: skip
_OPENS_A_STEP = ("user/message", "request/header", "request/context")
_BETWEEN_TURNS = ("command/run", "session/end-seed")
_WIDEST_GAP = 1000


class _Mark(NamedTuple):
    row: int
    kind: str
    turn: int | None
    step: int | None


def _marks(exam: Exam) -> list[_Mark]:
    marks, unknown = [], set(exam.unknown)
    for row, kind in enumerate(exam.kinds):
        rewrite = kind == "tool/result" and row in exam.surface.replacing
        if (kind in _IN_A_STEP or kind in ("turn/start", "turn/end")) and row not in unknown and not rewrite:
            data = exam.log.event(row).get("data")
            step = count(dig(data, "step")) if kind in _IN_A_STEP else None
            marks.append(_Mark(row, kind, count(dig(data, "turn")), step))
    return marks


class Planner:
    """Walks the rows that name a turn or step. A number is believed only if a neighbouring row has it too."""

    def __init__(self, exam: Exam) -> None:
        self.exam = exam
        self.edits: list[Edit] = []
        self.turn = self.step = 0  # the last numbers given out
        self.turn_open = self.step_open = False
        self.turn_label: int | None = None  # what the rows call the open turn and step
        self.step_label: int | None = None
        self.early_end: int | None = None
        self.close_at = self.open_at = 0

    def plan(self) -> list[Edit]:
        marks = _marks(self.exam)
        # Plugins write updates for the model with the numbers of an earlier step, so those are evidence of nothing.
        witnesses = [mark for mark in marks if mark.kind != "developer/message"]
        rows = [mark.row for mark in witnesses]
        for index, mark in enumerate(marks):
            earlier, later = bisect_left(rows, mark.row), bisect_right(rows, mark.row)
            before, after = witnesses[earlier - 1 : earlier], witnesses[later : later + 1]
            self._find_gap(marks[index - 1].row + 1 if index else 0, mark.row)
            turn = mark.turn if any(other.turn == mark.turn for other in before + after) else None
            step = mark.step if any(other[2:] == mark[2:] for other in before + after) else None
            if self._keeps(mark, turn, step, after[0] if after else None):
                self._relabel(mark)
                self._apply_end(mark)
            elif mark.row != self.early_end:
                self.edits.append(Drop(mark.row))
        if self.early_end is not None:
            self.close_at = len(self.exam.kinds)
            self._close_turn()
        return self.edits

    def _find_gap(self, start: int, stop: int) -> None:
        """Where new boundaries go: a prompt belongs to the step after it, and a command to no turn."""
        kinds, replacing = self.exam.kinds, self.exam.surface.replacing
        self.open_at = next(
            (row for row in range(start, stop) if kinds[row] in _OPENS_A_STEP and row not in replacing), stop
        )
        self.close_at = next((row for row in range(start, self.open_at) if kinds[row] in _BETWEEN_TURNS), self.open_at)

    def _keeps(self, mark: _Mark, turn: int | None, step: int | None, after: _Mark | None) -> bool:
        goes_on = after is not None and after.turn == mark.turn and after.kind != "turn/start"
        if mark.kind == "turn/start":
            restarts = after is not None and (after.kind, after.step) == ("step/start", 1) and self.step > 0
            if self.turn_open and turn is not None and turn == self.turn_label and not restarts:
                return False
            self._enter_turn(turn, mark.row, explicit=True)
            return True
        if mark.kind == "turn/end" and goes_on:
            if self.early_end is None and self.turn_open:
                self.early_end = mark.row
            return False
        if mark.kind == "step/end" and goes_on and after and after.step == mark.step and after.kind != "step/start":
            return False
        if not self.turn_open and mark.kind.endswith("/end") and (mark.turn is None or mark.turn <= self.turn):
            return False
        if not self.turn_open or (None not in (turn, self.turn_label) and turn != self.turn_label):
            self._enter_turn(turn or mark.turn, self.open_at, explicit=False)
        self.turn_label = self.turn_label or turn
        if mark.kind == "turn/end":
            self._close_step()
            return True
        return self._keeps_in_step(mark, step)

    def _keeps_in_step(self, mark: _Mark, step: int | None) -> bool:
        if mark.kind == "step/start":
            if self.step_open and step is not None and step == self.step_label:
                return False
            self._enter_step(step, mark.row, explicit=True)
        elif not self.step_open and mark.kind == "step/end" and (mark.step is None or mark.step <= self.step):
            return False
        elif not self.step_open and mark.kind.startswith("llm/") and self.step:
            return True  # old dsh scheduled a retry after the step had ended
        elif not self.step_open or (None not in (step, self.step_label) and step != self.step_label):
            self._enter_step(step, self.open_at, explicit=False)
        self.step_label = self.step_label or step
        return True

    def _apply_end(self, mark: _Mark) -> None:
        if mark.kind == "step/end":
            self.step_open = False
        elif mark.kind == "turn/end":
            self.turn_open = False
            if self.early_end is not None:
                self.edits.append(Drop(self.early_end))
                self.early_end = None

    def _relabel(self, mark: _Mark) -> None:
        turn_and_step = {"turn": self.turn, "step": self.step} if mark.kind in _IN_A_STEP else {"turn": self.turn}
        if (mark.turn, mark.step) != (self.turn, turn_and_step.get("step")):
            event = self.exam.log.event(mark.row)
            event["data"] = event["data"] | turn_and_step if isinstance(event.get("data"), dict) else turn_and_step
            self.edits.append(Replace(mark.row, event))

    def _add(self, row: int, kind: str) -> None:
        self.edits.append(Insert(row, boundary(kind, self.turn, self.step if kind.startswith("step") else None)))

    def _close_step(self) -> None:
        if self.step_open:
            self._add(self.close_at, "step/end")
        self.step_open = False

    def _close_turn(self) -> None:
        self._close_step()
        if self.early_end is not None:
            self.edits.append(Move(self.early_end, self.close_at))
        elif self.turn_open:
            self._add(self.close_at, "turn/end")
        self.turn_open, self.early_end = False, None

    def _enter_turn(self, label: int | None, row: int, *, explicit: bool) -> None:
        """Turns that are lost leave empty ones, so that the others keep the numbers that their owner knows."""
        self._close_turn()
        self.turn += 1
        while label and self.turn < label <= self.turn + _WIDEST_GAP:
            self._add(row, "turn/start")
            self._add(row, "turn/end")
            self.turn += 1
        if not explicit:
            self._add(row, "turn/start")
        self.turn_open, self.turn_label, self.step = True, label if explicit else None, 0

    def _enter_step(self, label: int | None, row: int, *, explicit: bool) -> None:
        self._close_step()
        self.step += 1
        while label and self.step < label <= self.step + _WIDEST_GAP:
            self._add(row, "step/start")
            self._add(row, "step/end")
            self.step += 1
        if not explicit:
            self._add(row, "step/start")
        self.step_open, self.step_label = True, label
