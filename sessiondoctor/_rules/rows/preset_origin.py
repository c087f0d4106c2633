from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json
from sessiondoctor._language import tr
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import invalid_row
from sessiondoctor._rules.rows._unconvertible import rows_with_habit
from sessiondoctor._rules.rule import Rule, Stage
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.views.exam import Exam


def remove_habit(event: Json) -> None:
    if event["type"] == "permission/preset":
        event["data"].pop("origin", None)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds permission presets that say where they came from."""
    for row in rows_with_habit(exam, remove_habit):
        fix = Fix.by_migration(tr("Dropped the preset's origin."), partial(mended, exam, row, remove_habit))
        yield Fault(row, tr("a permission preset has an origin"), exam.once_checked, fix)


RULE = Rule(
    id="preset-origin",
    stage=Stage.ROWS,
    kind="migrate",
    cause="A permission preset has an `origin`.",
    cure="Drops it.",
    loses="Where the preset came from.",
    errors=('unexpected member "origin"',),
    check=check,
    after=[invalid_row.RULE],
)
