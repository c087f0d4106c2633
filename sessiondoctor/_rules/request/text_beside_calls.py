from collections.abc import Iterator

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import rejection_for
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.request import parallel_calls
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.hiding import showing_as_text
from sessiondoctor._rules.shared.shapes import TEXT_BESIDE_CALLS, rows_with
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural

_WHY = "this step is shown as text, because the provider takes no reply with both text and tool calls."


def check(exam: Exam) -> Iterator[Fault]:
    """Finds replies with both text and calls, once a provider has objected to that."""
    if (failure := rejection_for(exam, RULE)) is None:
        return
    if replies := rows_with(TEXT_BESIDE_CALLS, exam):
        subject = plural(len(replies), "step")
        detail = tr("every request fails over {subject} with both text and calls", subject=subject)
        yield failure.fault(exam, detail, showing_as_text(exam, replies, _WHY))


RULE: Rule = Rule(
    id="text-beside-calls",
    stage=stages.REQUEST,
    kind="opt-in",
    cause="An earlier model wrote text beside its tool calls, and the present one refuses that, as old Mistrals do.",
    fix_help="Replaces each such step with its text. Switching back to the earlier model also works.",
    loses="The reasoning of those steps, from the model's view.",
    errors=("either content or tool_calls, but not both",),
    check=check,
    after=[parallel_calls.RULE],
    explains_failures=True,
)
