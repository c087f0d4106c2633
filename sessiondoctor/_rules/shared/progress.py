"""Where the work stood: the to-dos and the goal."""

from collections.abc import Iterator
from typing import NamedTuple

from sessiondoctor._codec.values import Json
from sessiondoctor._formats.vocabulary import GOAL_CHANGE
from sessiondoctor._rules.views.exam import Exam


class Recorded(NamedTuple):
    row: int
    data: Json


def newest_first(exam: Exam, *kinds: str) -> Iterator[Recorded]:
    """The rows of these types that are as dsh writes them."""
    unsound = {*exam.suspects, *exam.newer}
    for row in reversed(exam.of_kind(*kinds)):
        if row not in unsound:
            yield Recorded(row, exam.log.event(row)["data"])


def latest(exam: Exam, kind: str) -> Recorded | None:
    return next(newest_first(exam, kind), None)


def open_among(todos: Recorded | None) -> list[Json]:
    return [todo for todo in todos.data["todos"] if todo["status"] != "completed"] if todos else []


def unfinished_goal(exam: Exam) -> Recorded | None:
    """None also if its last change cannot be read."""
    change = latest(exam, GOAL_CHANGE)
    if change is None or change.row != exam.of_kind(GOAL_CHANGE)[-1]:
        return None
    is_unfinished = change.data["operation"] != "clear" and change.data["goal"]["phase"] != "complete"
    return change if is_unfinished else None
