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
    if event["type"] == "subagent/descriptor" and event["data"].get("version") in (1, 2):
        event["data"].setdefault("mode", "continuable")  # version 1 had no other
        event["data"]["version"] = 3


def check(exam: Exam) -> Iterator[Fault]:
    """Finds subagent descriptors of the versions that dsh 0.1.1 and older wrote."""
    for row in rows_with_shape(exam, remove_shape):
        fix = Fix.by_migration(
            tr("Brought the subagent's settings up to date."), partial(mended, exam, row, remove_shape)
        )
        yield Fault(
            row,
            tr("an old dsh saved this subagent's settings in a way that newer ones refuse"),
            exam.impact_once_checked,
            fix,
            is_routine=True,
        )


RULE = Rule(
    id="descriptor-version",
    stage=stages.ROWS,
    kind="migrate",
    cause="dsh 0.1.1 saved each subagent's settings in an old version. The parent opens, so nobody notices.",
    fix_help="Gives them the present version.",
    errors=("unsupported descriptor version",),
    check=check,
    after=[invalid_row.RULE],
)
