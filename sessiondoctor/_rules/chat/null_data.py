from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit, Replace
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import identifier


def _with_empty_data(exam: Exam, row: int) -> list[Edit]:
    return [Replace(row, exam.log.event(row) | {"data": {}})]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds rows whose data is null, which dsh's back end steps over."""
    for row in sorted({*exam.unknown, *exam.suspects}.difference(exam.refused)):
        if exam.log.event(row).get("data") is None:
            fix = Fix.safe(tr("Gave the row empty data."), partial(_with_empty_data, exam, row))
            name = identifier(exam.kinds[row])
            detail = tr("a row of type {name} has no data, so the web chat stays blank", name=name)
            yield Fault(row, detail, LOSES_HISTORY, fix)


RULE = Rule(
    id="null-data",
    stage=stages.CHAT,
    kind="safe",
    cause="A plugin logged a row whose `data` is null. dsh goes on, but its web chat stays blank.",
    fix_help="Makes the data an empty object.",
    errors=("Cannot read properties of null (reading 'turn')",),
    check=check,
)
