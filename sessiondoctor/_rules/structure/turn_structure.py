from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import count, dig
from sessiondoctor._edit.edits import Drop, Edit, Move
from sessiondoctor._errors import CannotFix
from sessiondoctor._language import tr, tr_later
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HARMLESS, NO_OPEN, NO_SEND, Fault, Impact, or_else
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.chat_keys import impact_if_chat_stops
from sessiondoctor._rules.structure import misplaced_result
from sessiondoctor._rules.structure._first_step import first_step
from sessiondoctor._rules.structure._planner import Planner
from sessiondoctor._rules.views.exam import Exam

_HOW_IT_IS_WRONG = {
    "turn/start": tr_later("a turn starts before the last one has ended, or with the wrong number"),
    "turn/end": tr_later("a turn ends that is not under way, or ends in the middle of a step"),
    "step/start": tr_later("a step starts outside a turn, too early, or with the wrong number"),
}


def _opens_with_turn_zero(exam: Exam) -> bool:
    """A plugin may seed a session with a turn that has the number 0, and no step."""
    turns = exam.turns.all
    if len(turns) < 2 or turns[0].steps or turns[0].end_row is None or first_step(exam) is None:
        return False
    return count(dig(exam.log.event(turns[0].start_row), "data", "turn")) == 0


def _without_turn_zero(exam: Exam) -> list[Edit]:
    """The other turns keep the numbers that their owner knows."""
    zero, step = exam.turns.all[0], first_step(exam)
    assert zero.end_row is not None and step is not None
    early = [row for row in range(step) if exam.kinds[row] in (*exam.format.message_types, "session/title")]
    return [Drop(zero.start_row), Drop(zero.end_row), *(Move(row, step + 1) for row in early)]


def _planned(exam: Exam) -> list[Edit]:
    if edits := _without_turn_zero(exam) if _opens_with_turn_zero(exam) else Planner(exam).plan():
        return edits
    raise CannotFix(tr("no change to the boundaries of turns and steps puts the row into its step"))


def _stops_compaction(exam: Exam) -> bool:
    """dsh's token meter wants steps that end before the next starts, and each reply inside its own."""
    open_step = None
    for row in exam.of_kind("step/start", "step/end", "assistant/message"):
        data = exam.log.event(row).get("data")
        turn_and_step = dig(data, "turn"), dig(data, "step")
        if open_step != (None if exam.kinds[row] == "step/start" else turn_and_step):
            return True
        open_step = None if exam.kinds[row] == "step/end" else turn_and_step
    return False


def _stops_the_outline(exam: Exam) -> bool:
    """That view of the chat refuses a turn whose number is absent, text, or beyond the safe integers."""
    payloads = (exam.log.event(row).get("data") for row in exam.of_kind("turn/start"))
    numbers = (data.get("turn", "absent") if isinstance(data, dict) else "absent" for data in payloads)
    return any(not isinstance(number, int | float | None) or (number or 0) >= 2**53 for number in numbers)


def _impact(exam: Exam) -> Impact:
    ends = (exam.log.event(row) for row in exam.of_kind("turn/end"))
    if exam.format.has_early_shapes and any(dig(end, "data", "turn") == 0 for end in ends):
        return NO_OPEN | exam.impact_once_checked
    if _stops_the_outline(exam):
        return NO_OPEN | exam.impact_once_checked
    harm = impact_if_chat_stops(exam, "turn", "step") | (NO_SEND if _stops_compaction(exam) else HARMLESS)
    return or_else(exam.impact_once_checked, harm)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds the first row that does not fit the turn and step that are open. One cure mends them all."""
    if exam.turns.out_of_order:
        row = min(exam.turns.out_of_order)
        kind = exam.kinds[row]
        detail = (
            tr(_HOW_IT_IS_WRONG[kind])
            if kind in _HOW_IT_IS_WRONG
            else tr("a row ({kind}) is outside the step that it belongs to", kind=kind)
        )
        fix = Fix.safe(tr("Corrected the boundaries of turns and steps."), partial(_planned, exam))
        yield Fault(row, detail, _impact(exam), fix)


RULE = Rule(
    id="turn-structure",
    stage=stages.STRUCTURE,
    kind="safe",
    cause=(
        "Turns and steps do not nest or count up: a boundary is early, missing or repeated. Releases that still load "
        "such a log may fail to compact it or to draw it."
    ),
    fix_help="Drops, moves or adds boundaries, and corrects their numbers.",
    errors=(
        "does not match an open turn and step",
        "does not open the expected turn",
        "does not open expected turn",
        "does not match the open turn",
        "does not close the prior turn",
        "malformed pre-react-loop turn/end",
        "has no matching step/start event",
    ),
    is_the_usual_cause=True,
    check=check,
    after=[misplaced_result.RULE],
)
