"""What was said in a session, as plain text: the prompts, the replies, and a line for each tool call."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct, field, structs

from sessiondoctor._codec.jsjson import well_formed
from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._conversation.answers import AnswerReader
from sessiondoctor._conversation.messages import Attachment, Message, Reasoning, Text, ToolCall, messages_of
from sessiondoctor._formats.messages import call_line
from sessiondoctor._language import ENGLISH, speaking
from sessiondoctor._rules.request import repeated_provider_error
from sessiondoctor._rules.shared.accepted import is_minted, is_unaccepted
from sessiondoctor._rules.shared.failures import rejection
from sessiondoctor._rules.shared.hiding import is_checkpoint
from sessiondoctor._rules.shared.suspects import is_last_reply_a_suspect, is_rejection_note
from sessiondoctor._rules.views.exam import Exam


class Kind(Enum):
    PROMPT = auto()
    QUEUED_PROMPT = auto()
    REPLY = auto()
    TOOL_RESULT = auto()


_KINDS = {"user/message": Kind.PROMPT, "assistant/message": Kind.REPLY, "tool/result": Kind.TOOL_RESULT}


class Said(NamedTuple):
    text: str
    time: int | None


class Exchange(Struct):
    """Prompts, and all that the model did until the next."""

    prompts: list[Said] = field(default_factory=list)
    replies: list[Said] = field(default_factory=list)
    route: Json = field(default_factory=dict)  # the provider and the model of the last reply


class LeftOut(NamedTuple):
    kind: Kind
    turn: int | None
    text: str


class Dialogue(Struct):
    exchanges: list[Exchange] = field(default_factory=list)
    summary: Said | None = None  # from the latest compaction
    left_out: list[LeftOut] = field(default_factory=list)  # what no provider has accepted


def _as_code(text: str) -> str:
    """Or the chat reads it as Markdown."""
    return f"`` {text.replace('``', '` `')} ``"


def _text(message: Message, *, for_the_chat: bool = True) -> str:
    lines = []
    for block in message.blocks:
        if isinstance(block, ToolCall):
            call = call_line({"name": block.name, "arguments": block.arguments})
            lines.append(f"(Called {_as_code(call) if for_the_chat else call})")
        elif isinstance(block, Attachment):
            lines.append(
                f"(The {'image' if block.is_image else 'file'} {block.name or 'that stood here'} is left out.)"
            )
        elif not isinstance(block, Reasoning):
            lines.append(block.text)
    return well_formed("\n".join(line for line in lines if line.strip()))


def _rows_still_meant(exam: Exam) -> Iterator[int]:
    """The model's view, with what was hidden only to save room put back.

    Of what a compaction covers, only the first prompt and the last completed turn come back. What the user withdrew,
    or a provider rejected, stays away.
    """
    first_prompt = min(exam.surface.humans, default=None)
    completed = (turn.start_row for turn in reversed(exam.turns.all) if turn.ending == "completed")
    kept_from = next(completed, len(exam.kinds))
    waiting = [(row, False) for row in reversed(exam.surface.nodes)]
    while waiting:
        row, is_compacted = waiting.pop()
        covered = exam.surface.spans.get(row) or exam.surface.cited_spans.get(row, [])
        if is_checkpoint(exam, row):
            waiting += ((inner, True) for inner in reversed(covered))
        elif row in exam.surface.replacing and is_minted(exam, row):
            waiting += ((inner, is_compacted) for inner in reversed(covered) if not is_rejection_note(exam, row))
        elif not is_compacted or row == first_prompt or row >= kept_from:
            yield row


def _is_a_prompt(exam: Exam, row: int, message: Message, *, is_first: bool) -> bool:
    """A subagent's task may come from its parent, and a plugin may replace a prompt with an edited one."""
    if message.source_kind == "user" or message.source is None:
        return True
    return (is_first and not exam.surface.humans) or row in exam.surface.replacing


class _Collector:
    def __init__(self, exam: Exam) -> None:
        self._exam = exam
        self._taken: set[tuple[str, str]] = set()
        self._answers = AnswerReader()
        self.dialogue = Dialogue()
        failure = exam.shared(rejection)
        self._is_last_reply_rejected = failure is not None and is_last_reply_a_suspect(exam)
        self._is_content_rejected = failure is not None and set(failure.rules) <= {repeated_provider_error.RULE}

    def _is_left_out(self, row: int) -> bool:
        if not is_unaccepted(self._exam, row):
            return False
        if not self.dialogue.exchanges:  # a session needs its first prompt, unless that is what the provider rejects
            return self._is_content_rejected
        return self._is_last_reply_rejected or self._exam.kinds[row] == "user/message"

    def take(self, row: int) -> None:
        exam, exchanges = self._exam, self.dialogue.exchanges
        event, kind = exam.current_event(row), _KINDS.get(exam.kinds[row])
        message = next(iter(messages_of(event)), None)
        if message is None:
            return
        with speaking(ENGLISH):  # as is all that goes into a log
            answers = self._answers.answers_in(event)
        if answers:
            kind, message = Kind.PROMPT, structs.replace(message, blocks=[Text(answer) for answer in answers])
        elif kind is Kind.PROMPT and not _is_a_prompt(exam, row, message, is_first=not exchanges):
            return
        said = Said(_text(message), message.time)
        identity = message.id or str(row), said.text  # a log that nothing cures may hold a row twice
        if kind is None or not said.text or identity in self._taken or (kind is Kind.REPLY and is_minted(exam, row)):
            return
        self._taken.add(identity)
        if self._is_left_out(row):
            turn = exam.turns.at(row)
            self.dialogue.left_out.append(
                LeftOut(kind, turn.number if turn else None, _text(message, for_the_chat=False))
            )
        elif kind is Kind.PROMPT:
            if not exchanges or exchanges[-1].replies:
                exchanges.append(Exchange())
            exchanges[-1].prompts.append(said)
        elif kind is Kind.REPLY:
            exchanges[:] = exchanges or [Exchange()]
            exchanges[-1].replies.append(said)
            exchanges[-1].route = {key: string(dig(message.source, key)) or "unknown" for key in ("provider", "model")}


def _queued(exam: Exam) -> Iterator[LeftOut]:
    for waiting in (waiting for queue in exam.inbox.queues.values() for waiting in queue):
        for message in messages_of(exam.log.event(waiting.row)):
            if message.id == str(waiting.id or "") and (text := _text(message)):
                yield LeftOut(Kind.QUEUED_PROMPT, None, text)


def dialogue_of(exam: Exam) -> Dialogue:
    collector = _Collector(exam)
    for row in _rows_still_meant(exam):
        collector.take(row)
    dialogue = collector.dialogue
    dialogue.left_out += _queued(exam)
    if summaries := [row for row in exam.surface.nodes if is_checkpoint(exam, row)]:
        (summary,) = messages_of(exam.current_event(max(summaries)))
        dialogue.summary = Said(_text(summary), summary.time)
    return dialogue
