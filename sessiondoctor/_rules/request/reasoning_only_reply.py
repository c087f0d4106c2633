from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import dig
from sessiondoctor._edit.edits import Edit, Replace
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import blocks_of, message_of
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import oversize_history, upload_deadlock
from sessiondoctor._rules.request._failures import marked
from sessiondoctor._rules.request._repaired import unexplained_failures
from sessiondoctor._rules.rule import Rule, Stage
from sessiondoctor._words import plural


def _with_text(exam: Exam, rows: list[int], turn: int) -> Iterator[Edit]:
    for row in rows:
        event = exam.log.event(row)
        message = message_of(event)
        message["content"].append(builders.text_block(marked(turn, "this reply ended before it said anything.")))
        if isinstance(states := dig(message, "source", "replayState", "blocks"), list):
            states.append({"type": "text"})
        builders.detach_stream(event, exam.format)
        yield Replace(row, event)


def _only_thinks(exam: Exam, row: int) -> bool:
    if exam.kinds[row] != "assistant/message" or row in exam.calls_by_reply:
        return False
    blocks = blocks_of(exam.log.event(row))
    return bool(blocks) and all(block.get("type") == "reasoning" or block.get("text") == "" for block in blocks)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds requests that fail after a reply with neither text nor calls."""
    failures = exam.shared(unexplained_failures)
    if failures is None or failures.is_external:
        return
    if any(_only_thinks(exam, node) for node in exam.surface.nodes if node >= failures.last_reply):
        replies = [node for node in exam.surface.nodes if _only_thinks(exam, node)]
        summary = f"Added a line of text to {plural(len(replies), 'message')}."
        fix = Fix.safe(summary, partial(_with_text, exam, replies, failures.turns[-1].number))
        yield Fault(replies[-1], "requests fail after a reply that has neither text nor calls", NOTE, fix)


RULE = Rule(
    id="reasoning-only-reply",
    stage=Stage.REQUEST,
    kind="note",
    cause="Requests fail after a reply with neither text nor calls, which some gateways reject.",
    cure="Adds a line of text to each such reply.",
    loses="The reply's stream, which is a timed copy of it.",
    errors=("content or tool_calls must be set",),
    check=check,
    superseded_by=[upload_deadlock.RULE, oversize_history.RULE],
    explains_failures=True,
)
