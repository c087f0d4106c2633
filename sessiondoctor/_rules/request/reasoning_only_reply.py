from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats.messages import blocks_of
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import rejection_for, unknown_rejection
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import foreign_reasoning
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.accepted import is_unaccepted
from sessiondoctor._rules.shared.draft import Reply
from sessiondoctor._rules.shared.hiding import told
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _with_text(exam: Exam, rows: list[int]) -> Iterator[Edit]:
    for row in rows:
        reply = Reply(exam, row)
        reply.set_content([*reply.blocks, told("this reply ended before it said anything.")])
        yield from reply.edits()


def _only_thinks(exam: Exam, row: int) -> bool:
    if exam.kinds[row] != "assistant/message" or row in exam.calls_by_reply:
        return False
    blocks = blocks_of(exam.log.event(row))
    return bool(blocks) and all(block.get("type") == "reasoning" or block.get("text") == "" for block in blocks)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds requests that fail after a reply with neither text nor calls."""
    known = rejection_for(exam, RULE)
    if (failure := known or unknown_rejection(exam)) is None:
        return
    replies = [node for node in exam.surface.nodes if _only_thinks(exam, node)]
    if replies and (known or is_unaccepted(exam, replies[-1])):
        fix = Fix.safe(
            tr("Added a line of text to {messages}.", messages=plural(len(replies), "message")),
            partial(_with_text, exam, replies),
        )
        yield failure.fault(exam, tr("every request fails over a reply that has neither text nor calls"), fix)


RULE: Rule = Rule(
    id="reasoning-only-reply",
    stage=stages.REQUEST,
    kind="safe",
    cause="Requests fail after a reply with neither text nor calls, which some gateways reject.",
    fix_help="Adds a line of text to each such reply.",
    errors=("content or tool_calls must be set",),
    pattern=r"role .?assistant.? must not be empty|assistant message must have (?:either content|a string or a list)",
    is_ruled_out_by=lambda error: "not both" in error,
    check=check,
    after=[foreign_reasoning.RULE],
    explains_failures=True,
)
