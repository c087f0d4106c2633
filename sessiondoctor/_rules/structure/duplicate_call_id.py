from collections.abc import Iterator
from functools import partial

from sessiondoctor._language import tr
from sessiondoctor._replay.calls import by_reply
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.chat_keys import impact_if_chat_stops
from sessiondoctor._rules.shared.fixes import with_new_ids
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def check(exam: Exam) -> Iterator[Fault]:
    """Finds calls that have the id of another call that is still waiting for its result."""
    for row, calls in by_reply(exam.calls.repeated).items():
        subject = plural(len(calls), "tool call")
        fix = Fix.safe(tr("Gave {subject} a new id.", subject=subject), partial(with_new_ids, exam, row, calls))
        yield Fault(
            row,
            tr("{subject} took another's id", subject=subject),
            exam.impact_once_checked | exam.impact_if_visible(row) | impact_if_chat_stops(exam, "call"),
            fix,
        )


RULE = Rule(
    id="duplicate-call-id",
    stage=stages.STRUCTURE,
    kind="safe",
    cause="The provider gave two calls in one reply the same id.",
    fix_help="Gives the later one a new id, in every copy of the call.",
    errors=("repeats advertised tool call", "Duplicate value for 'tool_call_id'", "duplicate tool call id"),
    check=check,
)
