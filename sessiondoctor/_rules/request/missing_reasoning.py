from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats.messages import message_of
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.suspected_shapes import suspect
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import text_after_call
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.accepted import replies, uses_dshs_own_adapter
from sessiondoctor._rules.shared.draft import Reply
from sessiondoctor._rules.shared.reasoning import (
    NO_REASONING,
    SIGNATURE,
    has_reasoning,
    is_from_present_model,
    speaks_chat_completions,
)
from sessiondoctor._rules.shared.shapes import CALLS_WITHOUT_REASONING
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _can_be_given_some(exam: Exam, message: Json) -> bool:
    """The other APIs take only reasoning that their provider has signed."""
    if uses_dshs_own_adapter(exam):
        return True
    return is_from_present_model(exam, message) and speaks_chat_completions(message) and not has_reasoning(message)


def _with_reasoning(exam: Exam, rows: list[int]) -> Iterator[Edit]:
    for row in rows:
        reply = Reply(exam, row)
        reply.set_content([{"type": "reasoning", "text": NO_REASONING}, *reply.blocks])
        message = message_of(reply.event)
        state = dig(message, "source", "replayState", "blocks", 0)
        if speaks_chat_completions(message) and isinstance(state, dict):
            state[SIGNATURE] = "reasoning_content"  # there it names the member that carries the reasoning
        yield from reply.edits()


def _does_the_model_think(exam: Exam) -> bool:
    """A server for a model that never thinks may refuse reasoning."""
    messages = (message_of(exam.current_event(row)) for row in exam.shared(replies))
    return uses_dshs_own_adapter(exam) or any(
        has_reasoning(each) and is_from_present_model(exam, each) for each in messages
    )


def check(exam: Exam) -> Iterator[Fault]:
    """Finds replies with calls and no reasoning, while a provider in thinking mode may be refusing that."""
    suspicion = suspect(exam, RULE, CALLS_WITHOUT_REASONING, _does_the_model_think)
    if suspicion and all(_can_be_given_some(exam, message_of(exam.current_event(row))) for row in suspicion.rows):
        summary = tr("Put a line of reasoning first in {subject}.", subject=plural(len(suspicion.rows), "message"))
        yield suspicion.fault(exam, Fix.safe(summary, partial(_with_reasoning, exam, suspicion.rows)))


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
