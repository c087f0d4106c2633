from collections.abc import Iterator

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import rejection_for
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.request import missing_reasoning
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.hiding import showing_as_text
from sessiondoctor._rules.shared.shapes import CALLS_WITHOUT_REASONING, rows_with
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural

_WHY = "this step is shown as text, because the provider takes no tool call without its own reasoning."


def check(exam: Exam) -> Iterator[Fault]:
    """Finds steps with calls whose reasoning cannot be sent to the present provider, once it has objected to that."""
    failure = rejection_for(exam, RULE) or rejection_for(exam, missing_reasoning.RULE)
    if failure is None or not (replies := rows_with(CALLS_WITHOUT_REASONING, exam)):
        return
    if any(missing_reasoning.check(exam)):  # which has a cure that loses less
        return
    subject, fix = plural(len(replies), "step"), showing_as_text(exam, replies, _WHY)
    yield failure.fault(
        exam, tr("every request fails over {subject} with no reasoning that this provider takes", subject=subject), fix
    )


RULE: Rule = Rule(
    id="foreign-reasoning",
    stage=stages.REQUEST,
    kind="opt-in",
    cause=(
        "The session was switched to a gateway that wants its own kind of reasoning with every tool call, and the "
        "earlier steps have none."
    ),
    fix_help="Replaces each such step with its text. Switching back to the earlier model also works.",
    loses="The reasoning of those steps, from the model's view.",
    errors=("`reasoning_text` in the thinking mode must be passed back",),
    pattern=r"without its required .?reasoning.? item",
    openings=("The `reasoning_text` in the",),
    check=check,
    after=[missing_reasoning.RULE],
    explains_failures=True,
)
