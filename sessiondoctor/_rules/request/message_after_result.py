from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import rejection_for
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import REPLY_TO_RESULTS, Missing
from sessiondoctor._rules.request import turn_ends_on_tool_result
from sessiondoctor._rules.request._short_reply import end_of_step, reply_after
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.hiding import showing_as_text, steps_in_view
from sessiondoctor._rules.shared.shapes import MESSAGE_AFTER_RESULT, is_sent, places_of
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural

_WHY = "this step is shown as text, because the provider takes no message directly after a tool result."


def _such_messages(exam: Exam) -> list[tuple[int, int]]:
    """The row of each, after that of the reply whose results it follows."""
    messages = set(places_of(MESSAGE_AFTER_RESULT, exam)) - {None}
    firsts = (step[0] for step in steps_in_view(exam))
    sent = (row for row in firsts if is_sent(exam, row) and exam.kinds[row] != "system/message")
    return [(reply, following) for reply, following in pairwise(sent) if following in messages]


def _left_by_cures(exam: Exam) -> Iterator[Fault]:
    """Each counts only if a cure has brought the two together."""
    if not exam.context.is_edited or not exam.ledger.route:
        return
    for reply, message in _such_messages(exam):
        step_end = end_of_step(exam, reply)
        if step_end is not None and reply < message and exam.surface.replacing.isdisjoint((reply, message)):
            yield Fault(
                reply,
                tr("the repair left a message directly after a tool result"),
                NOTE,
                Fix.safe(tr("Put a short reply between them."), partial(reply_after, exam, reply, step_end)),
                missing=Missing.event(exam.log, reply, message, REPLY_TO_RESULTS),
                needs_a_cause=True,
                is_minor=True,
            )


def check(exam: Exam) -> Iterator[Fault]:
    """Finds messages that directly follow a tool result, once a provider has objected to that."""
    yield from _left_by_cures(exam)
    failure = rejection_for(exam, RULE)
    if failure is None or any(fault.fix for fault in turn_ends_on_tool_result.check(exam)):  # which loses nothing
        return
    if replies := [reply for reply, _ in _such_messages(exam)]:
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
    fix_help=(
        "Replaces the steps before each such message with their text. Where another repair has brought the "
        "two together, a short reply is put between them at once."
    ),
    loses="The reasoning of those steps, from the model's view.",
    errors=turn_ends_on_tool_result.RULE.errors,
    pattern=turn_ends_on_tool_result.RULE.pattern,
    check=check,
    after=[turn_ends_on_tool_result.RULE],
    explains_failures=True,
)
