from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import messages_in
from sessiondoctor._formats.vocabulary import INBOX
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import Missing
from sessiondoctor._rules.references import broken_record
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Draft
from sessiondoctor._rules.shared.fixes import setting_aside
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural

_CHANGE = "goal/change"


class _Goal(NamedTuple):
    """As far as dsh has followed it."""

    snapshot: Json
    rounds: int

    def admits(self, source: Json) -> bool:
        own = self.snapshot
        is_next = source.get("round") == self.rounds + 1 <= own["maxGoalRounds"]
        return own["phase"] == "active" and is_next and (source.get("goalId"), source.get("revision")) == self.reference

    @property
    def reference(self) -> tuple[str, int]:
        return self.snapshot["id"], self.snapshot["revision"]


def _follows(goal: _Goal | None, change: Json) -> bool:
    if change["operation"] == "create":
        return goal is None or goal.snapshot["phase"] == "complete"
    changed = change.get("cleared") or change["goal"]
    is_next = goal is not None and (changed["id"], changed["revision"] - 1) == goal.reference
    return is_next and goal is not None and change.get("roundsStarted", goal.rounds) == goal.rounds


def _out_of_line(exam: Exam) -> tuple[list[int], list[int]]:
    """The rounds, and the changes, that dsh cannot replay. A log with a goal that we cannot read gives none."""
    goal, rounds, changes, odd = None, [], [], {*exam.suspects, *exam.newer, *exam.unfollowed}
    for row in exam.of_kind(_CHANGE, "user/message"):
        if row in exam.surface.humans or b'"goal' not in exam.log.lines[row]:
            continue
        data = exam.log.event(row)["data"]
        if exam.kinds[row] != _CHANGE and (dig(data, "source", "kind") != "goal" or len(data["source"]) == 1):
            continue  # a bare kind is no round: dsh's own upgrade gives it to the message of an early goal
        if row in odd or dig(data, "source", "change"):
            return [], []
        if exam.kinds[row] != _CHANGE and goal and goal.admits(data["source"]):
            goal = goal._replace(rounds=goal.rounds + 1)
        elif exam.kinds[row] != _CHANGE:
            rounds.append(row)
        elif _follows(goal, data):
            goal = _Goal(data["goal"], data["roundsStarted"]) if data["operation"] != "clear" else None
        else:
            changes.append(row)
    return rounds, changes


def _as_plain_messages(exam: Exam, rows: list[int]) -> list[Edit]:
    """The queue holds a copy of each."""
    draft, ids = Draft(exam), {exam.surface.ids[row] for row in rows}
    for row in (*rows, *exam.of_kind(INBOX)):
        for message in messages_in(draft[row]):
            if string(message.get("id")) in ids and dig(message, "source", "kind") == "goal":
                message["source"] = builders.plugin_source(exam.format, "sessiondoctor")
    return draft.edits()


def check(exam: Exam) -> Iterator[Fault]:
    """Finds rounds and changes of a goal that do not follow from the rows before them."""
    rounds, changes = _out_of_line(exam)
    if rounds:
        subject = plural(len(rounds), "message")
        fix = Fix.safe(
            tr("Made {subject} independent of the goal.", subject=subject), partial(_as_plain_messages, exam, rounds)
        )
        detail = tr("`/goal` fails over {subject} of a goal that the log has lost", subject=subject)
        yield Fault(rounds[0], detail, LOSES_HISTORY, fix)
    for row in changes:
        detail = tr("`/goal` fails over a change that does not follow from the one before it")
        yield Fault(
            row, detail, LOSES_HISTORY, setting_aside(exam, row), missing=Missing.event(exam.log, 0, row, _CHANGE)
        )


RULE = Rule(
    id="goal-rounds",
    stage=stages.REFERENCES,
    kind="safe or opt-in",
    cause="Rows of a goal are gone, usually through a plugin that trims logs. Turns run, but `/goal` fails for ever.",
    fix_help="Makes the goal's rounds plain messages. With consent, it sets aside later changes of that goal.",
    loses="The goal, if a change is set aside. Set it again with `/goal`.",
    errors=("goal replay failed", "is not the next admitted round of the active goal"),
    check=check,
    after=[broken_record.RULE],
    is_beyond_the_probe=True,
)
