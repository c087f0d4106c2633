"""Checks for rows that stand outside the turn or step that dsh wants them in."""

from bisect import bisect_left
from collections.abc import Iterator

from sessiondoctor._edit import Edit, Insert, Move
from sessiondoctor._formats.builders import boundary, minted_id, system_message
from sessiondoctor._formats.vocabulary import NEWEST
from sessiondoctor._log import dig
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import NO_SEND, Issue


def _into_turn(exam: Exam, row: int, ends: list[int]) -> Iterator[Edit]:
    rows = [row - 1, row] if exam.kinds[row - 1 : row + 1] == ["compaction/prune", "tool/result"] else [row]
    previous = bisect_left(ends, row)
    before = ends[previous - 1] if previous else exam.turns.all[0].start_row + 1
    return (Move(late, before) for late in rows)


def late_events(exam: Exam) -> Iterator[Issue]:
    breaches = exam.breaches.get("late-event", ())
    ends = exam.of_kind("turn/end") if breaches else []
    for row, detail, _ in breaches:
        edits = _into_turn(exam, row, ends) if exam.turns.all else None
        yield Issue("late-event", row, detail, exam.audited, edits, "Moved the row into its turn.")


def _first_step(exam: Exam) -> int | None:
    return exam.kinds.index("step/start") if "step/start" in exam.kinds else None


def _step_before(exam: Exam, row: int) -> Iterator[Edit]:
    """Open the session's first step before a message."""
    step, turn = _first_step(exam), exam.turns.at(row)
    if turn is None and exam.turns.all:
        turn = exam.turns.all[0]
        yield Move(turn.start_row, row)
    elif turn is not None and turn.end_row is not None and turn.end_row < row:
        row = turn.end_row  # between turns: the step goes into the turn before
    if turn is not None and step is not None and exam.turns.at(step) is turn:
        yield Move(step, row)
        return
    number = turn.number if turn else 1
    kinds = ("step/start", "step/end") if turn else ("turn/start", "step/start", "step/end", "turn/end")
    for kind in kinds:
        yield Insert(row, boundary(kind, number, 1 if kind.startswith("step") else None))


def prompt_before_step(exam: Exam) -> Iterator[Issue]:
    """The upgrade puts a system message after the first `step/start`, and it must be the first message."""
    if exam.version >= 3:
        return
    first, step = exam.surface.first_message, _first_step(exam)
    if first is not None and (step is None or first < step):
        detail, cure = "a message comes before the first step", "Opened the first step before it."
        yield Issue("prompt-before-step", first, detail, exam.audited, _step_before(exam, first), cure, migrate=True)
    for row in exam.ledger.prompts_outside_steps:
        detail, cure = "the system prompt changes outside a step", "Put the new prompt into the next step."
        yield Issue("prompt-before-step", row, detail, exam.audited, None, cure, migrate=True)


def _head(exam: Exam, first: int) -> Iterator[Edit]:
    step = _first_step(exam)
    if step is None or first < step:
        yield from _step_before(exam, first)  # the next round adds the head
        return
    place = {key: dig(exam.log.event(step), "data", key) for key in ("turn", "step")}
    yield Insert(step + 1, system_message(exam.version, place, minted_id("system head", exam.log.event(step)["time"])))


def system_head(exam: Exam) -> Iterator[Issue]:
    first = exam.surface.first_message
    if exam.version >= 3 and first is not None and exam.kinds[first] != "system/message":
        # With no system message at all, v4 runs one turn, adds one in the wrong place, and never opens again.
        impact = NO_SEND if exam.version == NEWEST and "system/message" not in exam.kinds else exam.audited
        detail, cure = "the first message is not a system message", "Put an empty system message first."
        yield Issue("system-head", first, detail, impact, _head(exam, first), cure)
