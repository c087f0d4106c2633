from collections.abc import Iterator

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import rejection_for
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.request import call_id_shape
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.hiding import showing_as_text
from sessiondoctor._rules.shared.shapes import SEVERAL_CALLS, rows_with
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural

_WHY = "this step is shown as text, because the provider takes only one tool call at a time."


def check(exam: Exam) -> Iterator[Fault]:
    """Finds replies with several calls, once a provider has objected to that."""
    failure = rejection_for(exam, RULE)
    if failure and (replies := rows_with(SEVERAL_CALLS, exam)):
        detail = tr("every request fails over {subject} with several calls", subject=plural(len(replies), "step"))
        yield failure.fault(exam, detail, showing_as_text(exam, replies, _WHY))


RULE: Rule = Rule(
    id="parallel-calls",
    stage=stages.REQUEST,
    kind="opt-in",
    cause="An earlier model made several calls at once, and the template of the present one takes only one at a time.",
    fix_help="Replaces each such step with its text. Switching back to the earlier model also works.",
    loses="The reasoning of those steps, from the model's view.",
    errors=("only supports single tool-calls at once",),
    pattern=r"only (?:supports? )?(?:one|a single) (?:tool|function)[ -]call",
    check=check,
    after=[call_id_shape.RULE],
    explains_failures=True,
)
