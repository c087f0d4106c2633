"""The session's first step, inside which its first message must stand."""

from collections.abc import Iterator

from sessiondoctor._edit.edits import Edit, Insert, Move
from sessiondoctor._formats.builders import boundary
from sessiondoctor._rules.views.exam import Exam


def first_step(exam: Exam) -> int | None:
    return exam.kinds.index("step/start") if "step/start" in exam.kinds else None


def opened_before(exam: Exam, row: int) -> Iterator[Edit]:
    """Open the session's first step before a message."""
    step, turn = first_step(exam), exam.turns.at(row)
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
