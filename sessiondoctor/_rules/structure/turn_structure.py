from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit
from sessiondoctor._errors import CannotFix
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule, Stage
from sessiondoctor._rules.structure import misplaced_result
from sessiondoctor._rules.structure._planner import Planner

_HOW_IT_IS_WRONG = {
    "turn/start": "a turn starts before the last one has ended, or with the wrong number",
    "turn/end": "turn/end does not match an open turn, or comes in the middle of a step",
    "step/start": "step/start is not the next step of an open turn",
}


def _planned(exam: Exam) -> list[Edit]:
    if edits := Planner(exam).plan():
        return edits
    raise CannotFix("no change to the boundaries of turns and steps puts the row into its step")


def check(exam: Exam) -> Iterator[Fault]:
    """Finds the first row that does not fit the turn and step that are open. One cure mends them all."""
    if exam.turns.out_of_order:
        row = min(exam.turns.out_of_order)
        detail = _HOW_IT_IS_WRONG.get(exam.kinds[row], f"{exam.kinds[row]} is not in the step that it names")
        fix = Fix.safe("Mended the boundaries of turns and steps.", partial(_planned, exam))
        yield Fault(row, detail, exam.once_checked, fix)


RULE = Rule(
    id="turn-structure",
    stage=Stage.STRUCTURE,
    kind="safe",
    cause="Turns and steps do not nest or count up: a boundary is early, missing or repeated.",
    cure="Drops, moves or adds boundaries, and corrects their numbers.",
    errors=(
        "does not match an open turn and step",
        "does not open the expected turn",
        "does not open expected turn",
        "does not match the open turn",
        "does not close the prior turn",
    ),
    check=check,
    after=[misplaced_result.RULE],
)
