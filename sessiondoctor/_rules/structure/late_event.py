from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit, Move
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.structure import turn_structure
from sessiondoctor._rules.views.exam import Exam


def _into_turn(exam: Exam, row: int, turn_ends: list[int]) -> list[Edit]:
    is_pruned_result = exam.kinds[row - 1 : row + 1] == ["compaction/prune", "tool/result"]
    ends_before = bisect_left(turn_ends, row)
    before = turn_ends[ends_before - 1] if ends_before else exam.turns.all[0].start_row + 1
    return [Move(late, before) for late in ([row - 1, row] if is_pruned_result else [row])]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds rows that belong in a turn, but stand between two."""
    turn_ends = exam.of_kind("turn/end") if exam.turns.outside_turns else []
    for row in exam.turns.outside_turns:
        fix = Fix.safe(tr("Moved the row into its turn."), partial(_into_turn, exam, row, turn_ends))
        yield Fault(
            row,
            tr("{kind} lies outside every turn", kind=exam.kinds[row]),
            exam.impact_once_checked,
            fix if exam.turns.all else None,
        )


RULE = Rule(
    id="late-event",
    stage=stages.STRUCTURE,
    kind="safe",
    cause="A nested call or a prune was logged after its turn had ended.",
    fix_help="Moves it into that turn.",
    errors=("is outside an open turn",),
    check=check,
    after=[turn_structure.RULE],
)
