from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from sessiondoctor._codec.values import Json, string
from sessiondoctor._edit.edits import Edit, Insert
from sessiondoctor._formats import builders
from sessiondoctor._formats.format import V4
from sessiondoctor._formats.messages import messages_in
from sessiondoctor._formats.vocabulary import GOAL_CHANGE, INBOX
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, Fault, Impact
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import Missing
from sessiondoctor._rules.references import broken_record
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Draft
from sessiondoctor._rules.shared.fixes import setting_aside
from sessiondoctor._rules.shared.goals import Goal, goal_messages, is_from_goal
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


class _OutOfLine(NamedTuple):
    """The rows that dsh cannot replay."""

    rounds: list[int]
    changes: list[int]
    counts: dict[int, int]  # of changes whose only fault is that they count too few rounds: the true number


def _follows(goal: Goal | None, change: Json) -> bool:
    if change["operation"] == "create":
        return goal is None or goal.snapshot["phase"] == "complete"
    changed = change.get("cleared") or change["goal"]
    is_next = goal is not None and (changed["id"], changed["revision"] - 1) == goal.reference
    return is_next and goal is not None and change.get("roundsStarted", 0) <= goal.rounds


def _is_early(source: Json) -> bool:
    """The first builds of dsh put a change in a message's source. An upgrade leaves a source without a round."""
    return "change" in source or "round" not in source


def _out_of_line(exam: Exam, sources: dict[int, Json]) -> _OutOfLine:
    goal, found = None, _OutOfLine([], [], {})
    for row in sorted([*sources, *exam.of_kind(GOAL_CHANGE)]):
        if row in sources and goal and goal.admits(sources[row]):
            goal = goal._replace(rounds=goal.rounds + 1)
        elif row in sources:
            found.rounds.append(row)
        elif not _follows(goal, change := exam.log.event(row)["data"]):
            found.changes.append(row)
        elif change["operation"] == "clear":
            goal = None
        else:
            if goal and change["operation"] != "create" and change["roundsStarted"] < goal.rounds:
                found.counts[row] = change["roundsStarted"] = goal.rounds
            goal = Goal.after(change)
    return found


def _with_counts(exam: Exam, counts: dict[int, int]) -> list[Edit]:
    draft = Draft(exam)
    for row, count in counts.items():
        draft[row]["data"]["roundsStarted"] = count
    return draft.edits()


def _as_plain_messages(exam: Exam, rows: list[int]) -> list[Edit]:
    """The queue holds a copy of each."""
    draft, ids = Draft(exam), {exam.surface.ids[row] for row in rows}
    for row in (*rows, *exam.of_kind(INBOX)):
        for message in messages_in(draft[row]):
            if string(message.get("id")) in ids and is_from_goal(exam, message):
                message["source"] = builders.plugin_source(exam.format, "sessiondoctor")
    return draft.edits()


def _with_changes_as_rows(exam: Exam, sources: dict[int, Json]) -> list[Edit]:
    changes = [
        Insert(row, {"type": GOAL_CHANGE, "time": exam.log.event(row)["time"], "data": source["change"]})
        for row, source in sources.items()
        if "change" in source
    ]
    return [*changes, *_as_plain_messages(exam, list(sources))]


def _fault_of_early_messages(exam: Exam, sources: dict[int, Json]) -> Fault:
    subject = plural(len(sources), "message")
    fix = Fix.safe(
        tr("Brought {subject} of the goal up to date.", subject=subject), partial(_with_changes_as_rows, exam, sources)
    )
    # Up to v3, the source that an upgrade leaves names a plugin, and dsh passes over it.
    fails_now = any(source["kind"] == "goal" for source in sources.values())
    detail = tr("`/goal` fails over {subject} in the form of an early dsh", subject=subject)
    return Fault(min(sources), detail, LOSES_HISTORY if fails_now else Impact(upgrade_to=V4), fix)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds rounds and changes of a goal that do not follow from the rows before them."""
    sources, unreadable = goal_messages(exam), {*exam.suspects, *exam.newer, *exam.unfollowed}
    if not unreadable.isdisjoint([*sources, *exam.of_kind(GOAL_CHANGE)]):
        return
    if early := {row: source for row, source in sources.items() if _is_early(source)}:
        yield _fault_of_early_messages(exam, early)
        return  # until their changes are rows, the rest would seem out of line
    rounds, changes, counts = _out_of_line(exam, sources)
    if counts:
        fix = Fix.safe(tr("Corrected the goal's count of rounds."), partial(_with_counts, exam, counts))
        yield Fault(min(counts), tr("`/goal` fails over a change that counts too few rounds"), LOSES_HISTORY, fix)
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
            row, detail, LOSES_HISTORY, setting_aside(exam, row), missing=Missing.event(exam.log, 0, row, GOAL_CHANGE)
        )


RULE = Rule(
    id="goal-rounds",
    stage=stages.REFERENCES,
    kind="safe or opt-in",
    cause=(
        "Rows of a goal are gone, usually through a plugin that trims logs. Or they count too few rounds, or have the "
        "form of an early dsh. Turns run, but `/goal` fails for ever."
    ),
    fix_help=(
        "Corrects the count or the form, and keeps the goal. If rows are gone, it makes the goal's rounds plain "
        "messages and, with consent, sets aside later changes of that goal."
    ),
    loses="The goal, if a change is set aside. Set it again with `/goal`.",
    errors=(
        "goal replay failed",
        "is not the next admitted round of the active goal",
        "goal message source is invalid",
    ),
    check=check,
    after=[broken_record.RULE],
    is_beyond_the_probe=True,
)
