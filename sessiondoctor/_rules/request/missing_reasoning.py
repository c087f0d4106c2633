from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats.messages import message_of
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import rejection_for
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import text_after_call
from sessiondoctor._rules.request._reasoning import (
    SIGNATURE,
    calls_without_reasoning,
    has_reasoning,
    is_from_present_model,
)
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.accepted import uses_dshs_own_adapter
from sessiondoctor._rules.shared.draft import Reply
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _speaks_chat_completions(message: Json) -> bool:
    return bool(dig(message, "source", "replayState", "response", "api") == "openai-completions")


def _can_be_given_some(exam: Exam, message: Json) -> bool:
    """The other APIs take only reasoning that their provider has signed."""
    if uses_dshs_own_adapter(exam):
        return True
    return is_from_present_model(exam, message) and _speaks_chat_completions(message) and not has_reasoning(message)


def _with_reasoning(exam: Exam, rows: list[int]) -> Iterator[Edit]:
    for row in rows:
        reply = Reply(exam, row)
        reply.set_content([{"type": "reasoning", "text": "(No reasoning was recorded.)"}, *reply.blocks])
        message = message_of(reply.event)
        state = dig(message, "source", "replayState", "blocks", 0)
        if _speaks_chat_completions(message) and isinstance(state, dict):
            state[SIGNATURE] = "reasoning_content"  # there it names the member that carries the reasoning
        yield from reply.edits()


def check(exam: Exam) -> Iterator[Fault]:
    """Finds replies with calls and no reasoning, once a provider in thinking mode has objected to that."""
    if (failure := rejection_for(exam, RULE)) is None:
        return
    replies = exam.shared(calls_without_reasoning)
    if replies and all(_can_be_given_some(exam, message) for message in replies.values()):
        subject = plural(len(replies), "message")
        fix = Fix.safe(
            tr("Put a line of reasoning first in {subject}.", subject=subject),
            partial(_with_reasoning, exam, list(replies)),
        )
        yield failure.fault(
            exam, tr("every request fails over tool calls without reasoning, in {subject}", subject=subject), fix
        )


RULE: Rule = Rule(
    id="missing-reasoning",
    stage=stages.REQUEST,
    kind="safe",
    cause="A reply made tool calls without reasoning, and in thinking mode the provider wants some with each.",
    fix_help="Puts a short block of reasoning first in each such reply.",
    errors=(
        "`reasoning_content` in the thinking mode must be passed back",
        "`content[].thinking` in the thinking mode must be passed back",
    ),
    pattern=r"reasoning_content.{0,20} (?:is missing|field in the assistant)|missing reasoning_content",
    openings=("The `reasoning_content` in the", "The `content[].thinking` in the"),
    check=check,
    after=[text_after_call.RULE],
    explains_failures=True,
)
