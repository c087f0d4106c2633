from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json
from sessiondoctor._edit.edits import Edit
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.suspected_shapes import suspect
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import empty_content
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Reply
from sessiondoctor._rules.shared.shapes import TEXT_AFTER_CALL
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _is_call(block: Json) -> bool:
    return block.get("type") == "tool-call"


def _with_calls_last(exam: Exam, rows: list[int]) -> Iterator[Edit]:
    for row in rows:
        reply = Reply(exam, row)
        reply.set_content(sorted(reply.blocks, key=_is_call))
        yield from reply.edits()


def check(exam: Exam) -> Iterator[Fault]:
    """Finds replies that go on after a tool call, while a provider may be refusing that."""
    if suspicion := suspect(exam, RULE, TEXT_AFTER_CALL):
        summary = tr("Moved the text before the calls in {subject}.", subject=plural(len(suspicion.rows), "message"))
        yield suspicion.fault(exam, Fix.safe(summary, partial(_with_calls_last, exam, suspicion.rows)))


RULE: Rule = Rule(
    id="text-after-call",
    stage=stages.REQUEST,
    kind="safe",
    cause=(
        "One provider's reply has text after a tool call, and another wants the result right after the call. dsh "
        "0.1.5 joins the text first, and 0.2 sends the reply as it is."
    ),
    fix_help="Moves the text before the first call.",
    errors=("ids were found without `tool_result` blocks immediately after",),
    openings=("`tool_use` ids were",),
    check=check,
    after=[empty_content.RULE],
    explains_failures=True,
)
