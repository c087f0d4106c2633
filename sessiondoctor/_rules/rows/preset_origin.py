from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import invalid_row
from sessiondoctor._rules.rows._unconvertible import rows_with_shape
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.views.exam import Exam


def remove_shape(event: Json) -> None:
    if event["type"] == "permission/preset":
        event["data"].pop("origin", None)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds permission presets that say where they came from."""
    for row in rows_with_shape(exam, remove_shape):
        fix = Fix.by_migration(tr("Dropped the preset's origin."), partial(mended, exam, row, remove_shape))
        yield Fault(row, tr("a permission preset has an origin"), exam.impact_once_checked, fix)


RULE = Rule(
    id="preset-origin",
    stage=stages.ROWS,
    kind="migrate",
    cause="A permission preset has an `origin`.",
    fix_help="Drops it.",
    loses="Where the preset came from.",
    errors=('unexpected member "origin"',),
    check=check,
    after=[invalid_row.RULE],
)
