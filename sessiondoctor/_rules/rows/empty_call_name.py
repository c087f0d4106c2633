from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit
from sessiondoctor._language import tr
from sessiondoctor._replay.calls import Call, by_reply
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HARMLESS, NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import empty_call_id
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Reply
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _with_names(exam: Exam, row: int, calls: list[Call]) -> list[Edit]:
    reply = Reply(exam, row)
    for call in calls:
        reply.set_member(call, "name", reply.first_streamed(call, "name") or "unknown_tool")
    return reply.edits()


def check(exam: Exam) -> Iterator[Fault]:
    """Finds calls whose name is the empty string."""
    for row, calls in by_reply(call for call in exam.calls.all if call.name == "").items():
        impact = (NO_SEND if row in exam.visible else HARMLESS) | exam.refused.get(row, HARMLESS)
        subject = plural(len(calls), "tool call")
        fix = Fix.safe(tr("Named {subject}.", subject=subject), partial(_with_names, exam, row, calls))
        yield Fault(row, tr("{subject} came without a name", subject=subject), impact, fix)


RULE = Rule(
    id="empty-call-name",
    stage=stages.ROWS,
    kind="safe",
    cause="The provider sent a call with an empty name.",
    fix_help="Takes the name from the call's first delta, or calls it `unknown_tool`.",
    errors=('unknown tool ""', "id and name must not be empty"),
    check=check,
    after=[empty_call_id.RULE],
)
