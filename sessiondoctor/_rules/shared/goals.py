"""A session's goal, followed through its changes and rounds as dsh does it."""

from typing import NamedTuple

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats.messages import is_from_plugin
from sessiondoctor._rules.shared.progress import Recorded
from sessiondoctor._rules.views.exam import Exam


class Goal(NamedTuple):
    snapshot: Json
    rounds: int

    @classmethod
    def after(cls, change: Json) -> "Goal":
        return cls(change["goal"], change["roundsStarted"])

    @property
    def reference(self) -> tuple[str, int]:
        return self.snapshot["id"], self.snapshot["revision"]

    def admits(self, source: Json) -> bool:
        """Whether a message with this source is its next round."""
        own = self.snapshot
        is_next = source.get("round") == self.rounds + 1 <= own["maxGoalRounds"]
        return own["phase"] == "active" and is_next and (source.get("goalId"), source.get("revision")) == self.reference


def is_from_goal(exam: Exam, message: Json) -> bool:
    return dig(message, "source", "kind") == "goal" or is_from_plugin(message.get("source"), "goal", exam.format)


def goal_messages(exam: Exam) -> dict[int, Json]:
    """The source of each, by row."""
    rows = (row for row in exam.of_kind("user/message") if row not in exam.surface.humans)
    messages = ((row, exam.log.event(row).get("data")) for row in rows if b'"goal' in exam.log.lines[row])
    return {row: data["source"] for row, data in messages if isinstance(data, dict) and is_from_goal(exam, data)}


def rounds_started(exam: Exam, last_change: Recorded) -> int:
    """A round writes no change, so the count in the last change is behind. The next change must have the true count."""
    goal = Goal.after(last_change.data)
    for row, source in goal_messages(exam).items():
        if row > last_change.row and goal.admits(source):
            goal = goal._replace(rounds=goal.rounds + 1)
    return goal.rounds
