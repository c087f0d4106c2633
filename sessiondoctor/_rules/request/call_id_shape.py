import re
from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import rejection_for
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import system_in_history
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.fixes import with_new_ids
from sessiondoctor._rules.shared.shapes import ODD_CALL_ID, PLAIN_CALL_ID, rows_with
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _with_plain_ids(exam: Exam, replies: list[int]) -> Iterator[Edit]:
    for row in replies:
        odd = [call for call in exam.calls_by_reply[row] if not re.fullmatch(PLAIN_CALL_ID, str(call.id))]
        yield from with_new_ids(exam, row, odd)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds calls whose ids are not of the plainest kind, once a provider has objected to the form of one."""
    failure = rejection_for(exam, RULE)
    if failure and (replies := rows_with(ODD_CALL_ID, exam)):
        subject = plural(len(replies), "step")
        summary = tr("Gave the calls of {subject} new ids.", subject=subject)
        detail = tr("every request fails over the form of the call ids in {subject}", subject=subject)
        yield failure.fault(exam, detail, Fix.safe(summary, partial(_with_plain_ids, exam, replies)))


RULE: Rule = Rule(
    id="call-id-shape",
    stage=stages.REQUEST,
    kind="safe",
    cause="After a change of model, the provider refuses the ids that the earlier one gave to its calls.",
    fix_help="Gives each call an id of nine letters and digits, in every row that names it.",
    errors=("must be a-z, A-Z, 0-9, with a length of 9",),
    pattern=(
        r"(?:call_id|tool_use\.id|tool_use_id|tool_calls\[\d+\]\.id|tool call ids?)\W{1,4}"
        r"(?:string (?:too long|should match)|should be alphanumeric)"
    ),
    check=check,
    after=[system_in_history.RULE],
    explains_failures=True,
)
