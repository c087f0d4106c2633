from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats.messages import message_of
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.suspected_shapes import may_be_on_another_server, suspect
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import system_in_history
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.fixes import with_new_ids
from sessiondoctor._rules.shared.reasoning import is_from_present_model
from sessiondoctor._rules.shared.shapes import LONG_CALL_ID, MISSPELT_CALL_ID, ODD_CALL_ID, rows_with, spell_call
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _with_plain_ids(exam: Exam, replies: list[int]) -> Iterator[Edit]:
    for row in replies:
        yield from with_new_ids(exam, row, [call for call in exam.calls_by_reply[row] if spell_call(call.id) != "C"])


def _are_ids_of_other_models(exam: Exam) -> bool:
    """A server that wants nine letters gives out no other ids itself."""
    messages = (message_of(exam.current_event(row)) for row in rows_with(ODD_CALL_ID, exam))
    return may_be_on_another_server(exam) or not any(is_from_present_model(exam, message) for message in messages)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds calls whose ids are not of the plainest kind, while a provider may be refusing their form."""
    suspicion = (
        suspect(exam, RULE, ODD_CALL_ID, _are_ids_of_other_models)
        or suspect(exam, RULE, LONG_CALL_ID)
        or suspect(exam, RULE, MISSPELT_CALL_ID)
    )
    if suspicion:
        summary = tr("Gave the calls of {subject} new ids.", subject=plural(len(suspicion.rows), "step"))
        yield suspicion.fault(exam, Fix.safe(summary, partial(_with_plain_ids, exam, suspicion.rows)))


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
