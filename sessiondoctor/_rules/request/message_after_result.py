from collections.abc import Iterator
from itertools import pairwise

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.request import turn_ends_on_tool_result
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.failures import rejection_for
from sessiondoctor._rules.shared.hiding import showing_as_text, steps_in_view
from sessiondoctor._rules.shared.shapes import MESSAGE_AFTER_RESULT, is_sent, places_of
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural

_WHY = "this step is shown as text, because the provider takes no message directly after a tool result."


def _replies_before_such_messages(exam: Exam) -> list[int]:
    messages = set(places_of(MESSAGE_AFTER_RESULT, exam)) - {None}
    firsts = (step[0] for step in steps_in_view(exam))
    sent = (row for row in firsts if is_sent(exam, row) and exam.kinds[row] != "system/message")
    return [reply for reply, following in pairwise(sent) if following in messages]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds messages that directly follow a tool result, once a provider has objected to that."""
    failure = rejection_for(exam, RULE)
    if failure is None or any(fault.fix for fault in turn_ends_on_tool_result.check(exam)):  # which loses nothing
        return
    if replies := _replies_before_such_messages(exam):
        subject = plural(len(replies), "message")
        detail = tr("every request fails over {subject} directly after a tool result", subject=subject)
        yield failure.fault(exam, detail, showing_as_text(exam, replies, _WHY))


RULE: Rule = Rule(
    id="message-after-result",
    stage=stages.REQUEST,
    kind="opt-in",
    cause=(
        "In mid-turn a prompt or a note came directly after a tool result, and the model's template, such as "
        "Ministral's, wants a reply between them."
    ),
    fix_help="Replaces the steps before each such message with their text.",
    loses="The reasoning of those steps, from the model's view.",
    errors=turn_ends_on_tool_result.RULE.errors,
    pattern=turn_ends_on_tool_result.RULE.pattern,
    check=check,
    after=[turn_ends_on_tool_result.RULE],
    explains_failures=True,
)
