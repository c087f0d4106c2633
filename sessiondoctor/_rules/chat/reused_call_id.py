import re
from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit
from sessiondoctor._language import tr
from sessiondoctor._replay.calls import Call, by_reply
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.fixes import with_new_ids
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _with_unique_ids(exam: Exam, calls: list[Call]) -> list[Edit]:
    return [edit for row, own in by_reply(calls).items() for edit in with_new_ids(exam, row, own)]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds calls that have the id of a call in an earlier reply."""
    first_use: dict[str, Call] = {}
    later = [
        call for call in exam.calls.all if first_use.setdefault(str(call.id), call).message_row != call.message_row
    ]
    if later:
        subject = plural(len(later), "tool call")
        detail = tr(
            "{subject} reused the id of an earlier step's call, so the web chat does not show everything",
            subject=subject,
        )
        fix = Fix.safe(tr("Gave {subject} a new id.", subject=subject), partial(_with_unique_ids, exam, later))
        yield Fault(later[0].message_row, detail, LOSES_HISTORY, fix)


RULE = Rule(
    id="reused-call-id",
    stage=stages.CHAT,
    kind="safe",
    cause="A gateway starts its call ids again in each step. dsh goes on, but its web chat stops or merges rows.",
    fix_help="Makes the ids unique.",
    errors=("more than one start", "an update before its start Match"),
    is_the_usual_cause=True,
    is_ruled_out_by=re.compile(r"context \d+:(?!tool-call)").search,
    check=check,
)
