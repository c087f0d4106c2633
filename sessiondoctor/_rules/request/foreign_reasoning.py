from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import missing_reasoning
from sessiondoctor._rules.request._reasoning import calls_without_reasoning
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.failures import rejection_for
from sessiondoctor._rules.shared.hiding import replacement, retold, steps_in_view, told, visible_blocks
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _as_text(exam: Exam, steps: list[list[int]]) -> Iterator[Edit]:
    for step in steps:
        content = [
            told("this step is shown as text, because the provider takes no tool call without its own reasoning.")
        ]
        for row in step:
            content += retold(exam, row, list(visible_blocks(exam, row)))
        yield replacement(exam, step, content)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds steps with calls whose reasoning cannot be sent to the present provider, once it has objected to that."""
    failure = rejection_for(exam, RULE) or rejection_for(exam, missing_reasoning.RULE)
    if failure is None or not (replies := exam.shared(calls_without_reasoning)):
        return
    if any(missing_reasoning.check(exam)):  # which has a cure that loses less
        return
    steps = [step for step in steps_in_view(exam) if step[0] in replies]
    subject = plural(len(steps), "step")
    loses = tr(
        "the reasoning of {subject} from the model's view; it reads their calls and results as plain text",
        subject=subject,
    )
    rows = [row for step in steps for row in step]
    fix = Fix.hiding(
        tr("Showed the model {subject} as plain text.", subject=subject), partial(_as_text, exam, steps), loses, rows
    )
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
    check=check,
    after=[missing_reasoning.RULE],
    explains_failures=True,
)
