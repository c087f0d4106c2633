from collections.abc import Iterator
from functools import partial

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.suspected_shapes import suspect
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import reasoning_only_reply
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.shapes import CHANGE_OF_TOOLS
from sessiondoctor._rules.shared.tool_changes import declaring_all_at_once
from sessiondoctor._rules.views.exam import Exam


def check(exam: Exam) -> Iterator[Fault]:
    """Finds requests that fail while they tell the provider of tools that came or went in mid-session."""
    if suspicion := suspect(exam, RULE, CHANGE_OF_TOOLS):
        fix = Fix.safe(
            tr("Made dsh declare all its tools at the start of each request."), partial(declaring_all_at_once, exam)
        )
        yield suspicion.fault(exam, fix, tr("The next change of tools can bring it back; then run the repair again."))


RULE: Rule = Rule(
    id="rejected-tool-addition",
    stage=stages.REQUEST,
    kind="safe",
    cause="Tools were added in mid-session, and the provider does not take the way in which dsh 0.2 announces that.",
    fix_help="Marks the last request as the start of a series, so that dsh declares all its tools at once.",
    errors=("`tool_addition` blocks can only be in", "All tools cannot be deferred"),
    pattern=r"tool_addition|tool_removal|tool_reference|defer_loading",
    check=check,
    after=[reasoning_only_reply.RULE],
    explains_failures=True,
)
