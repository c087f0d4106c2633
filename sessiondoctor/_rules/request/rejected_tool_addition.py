from collections.abc import Iterator
from functools import partial

from msgspec import structs

from sessiondoctor._codec.values import Json, dig, objects
from sessiondoctor._formats.messages import blocks_of
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import reasoning_only_reply
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.shared.failures import is_unaccepted, rejection_for, unknown_rejection
from sessiondoctor._rules.views.exam import Exam


def _changes_that_are_sent(exam: Exam) -> list[int]:
    """A request that starts a series declares all its tools at once, and dsh then sends no change that agrees."""
    declared: set[str] | None = None
    changes: list[int] = []
    for row in exam.of_kind("request/header", "developer/message"):
        event = exam.log.event(row)
        if exam.kinds[row] == "request/header":
            if declared is None or dig(event, "data", "startsSeries") or dig(event, "data", "reason") == "series":
                declared = {str(tool.get("name")) for tool in objects(dig(event, "data", "header", "tools"))}
                changes = []
        elif declared is not None and row in exam.visible:
            for block in blocks_of(event):
                if block.get("type") == ("tool-removal" if str(block.get("toolName")) in declared else "tool-addition"):
                    changes.append(row)
    return changes


def _start_series(event: Json) -> None:
    event["data"]["startsSeries"] = True


def check(exam: Exam) -> Iterator[Fault]:
    """Finds requests that fail while they tell the provider of tools that came or went in mid-session."""
    known = rejection_for(exam, RULE)
    if (failure := known or unknown_rejection(exam)) is None:
        return
    changes = _changes_that_are_sent(exam)
    if changes and (known or is_unaccepted(exam, changes[-1])):
        build = partial(mended, exam, exam.of_kind("request/header")[-1], _start_series)
        fix = Fix.safe(tr("Made dsh declare all its tools at the start of each request."), build)
        fault = failure.fault(exam, tr("every request fails over tools that were added in mid-session"), fix)
        yield structs.replace(fault, advice=tr("The next change of tools can bring it back; then run the cure again."))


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
