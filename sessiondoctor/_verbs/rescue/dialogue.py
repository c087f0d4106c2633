"""What was said in a session, as plain text: the prompts, the replies, and a line for each tool call."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct, field

from sessiondoctor._codec.jsjson import well_formed
from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._conversation.answers import AnswerReader
from sessiondoctor._conversation.messages import Attachment, Message, Reasoning, ToolCall, messages_of
from sessiondoctor._formats.builders import RESCUED_ID, SUMMARY_ID
from sessiondoctor._language import ENGLISH, speaking
from sessiondoctor._rules.shared.accepted import is_minted
from sessiondoctor._rules.shared.actions import actions_by_reply
from sessiondoctor._rules.shared.hiding import is_checkpoint
from sessiondoctor._rules.shared.withheld import Withheld
from sessiondoctor._rules.views.exam import Exam


class Kind(Enum):
    PROMPT = auto()
    QUEUED_PROMPT = auto()
    REPLY = auto()
    TOOL_RESULT = auto()


class Said(NamedTuple):
    text: str
    time: int | None
    is_call: bool = False  # it is the line for a tool call
    prompt_row: int | None = None  # if it is the whole of a prompt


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
    compacted_prompts: set[int] = field(default_factory=set)  # the rows of those that only a summary stands for
    left_out: list[LeftOut] = field(default_factory=list)  # what no provider has accepted


def _text(message: Message) -> str:
    lines = []
    for block in message.blocks:
        if isinstance(block, Attachment):
            lines.append(
                f"(The {'image' if block.is_image else 'file'} {block.name or 'that stood here'} is left out.)"
            )
        elif not isinstance(block, Reasoning | ToolCall):
            lines.append(block.text)
    return well_formed("\n".join(line for line in lines if line.strip()))


def _rows_still_meant(exam: Exam) -> Iterator[tuple[int, bool]]:
    """The rows of the model's view, and those that the doctor has hidden, but not those that the user withdrew.

    Each comes with whether a summary replaces it. That is so for all that a compaction covers, except the first prompt
    and the last completed turn.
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
            waiting += ((inner, is_compacted) for inner in reversed(covered))
        else:
            yield row, is_compacted and row != first_prompt and row < kept_from


def _is_a_prompt(exam: Exam, row: int, message: Message, *, is_first: bool) -> bool:
    """A subagent's task may come from its parent, and a plugin may replace a prompt with an edited one."""
    if message.source_kind == "user" or message.source is None:
        return True
    if message.id.startswith(RESCUED_ID):
        return False
    return (is_first and not exam.surface.humans) or row in exam.surface.replacing


class _Collector:
    def __init__(self, exam: Exam) -> None:
        self._exam = exam
        self._withheld = exam.shared(Withheld)
        self._taken: set[tuple[str, str]] = set()
        self._unanswered: set[str] = set()
        self._answers = AnswerReader()
        self.dialogue = Dialogue()

    def _is_new(self, row: int, message: Message) -> bool:
        """A log that nothing cures may hold a row twice."""
        identity = message.id or str(row), repr(message.blocks) if message.calls else message.words
        is_new = identity not in self._taken
        self._taken.add(identity)
        return is_new

    def _leave_out(self, kind: Kind, row: int, text: str) -> None:
        turn = self._exam.turns.at(row)
        self.dialogue.left_out += [LeftOut(kind, turn.number if turn else None, text)] if text else []

    def _add_prompt(self, prompt: Said) -> None:
        exchanges = self.dialogue.exchanges
        if not exchanges or exchanges[-1].replies:
            exchanges.append(Exchange())
            self._unanswered.clear()
        # One that got no answer is often sent again and again.
        if prompt.text not in self._unanswered:
            self._unanswered.add(prompt.text)
            exchanges[-1].prompts.append(prompt)

    def _take_reply(self, row: int, message: Message) -> None:
        actions, text = self._exam.shared(actions_by_reply).get(row, []), _text(message)
        if self._withheld.words(row):
            self._leave_out(Kind.REPLY, row, "\n".join([text, *(action.line for action in actions)]).strip())
            text, lines = "", [f"{action.name_without_subject}: {action.status.value}" for action in actions]
        else:
            lines = [action.line for action in actions]
        pieces = [Said(text, message.time)] if text else []
        pieces += (Said(line, message.time, is_call=True) for line in lines)
        if pieces:
            exchanges = self.dialogue.exchanges
            exchanges[:] = exchanges or [Exchange()]
            exchanges[-1].replies += pieces
            exchanges[-1].route = {key: string(dig(message.source, key)) or "unknown" for key in ("provider", "model")}

    def take(self, row: int) -> None:
        exam, kind = self._exam, self._exam.kinds[row]
        if kind == "tool/result" and not self._answers.awaits_a_result and not self._withheld.words(row):
            return  # most of a large log
        event = exam.current_event(row)
        message = next(iter(messages_of(event)), None)
        if message is None or not self._is_new(row, message):
            return
        with speaking(ENGLISH):  # as is all that goes into a log
            answer = well_formed("\n".join(self._answers.answers_in(event)))
        if answer and self._withheld.answer(row):
            self._leave_out(Kind.PROMPT, row, answer)
        elif answer:
            self._add_prompt(Said(answer, message.time))
        elif kind == "assistant/message" and not is_minted(exam, row):
            self._take_reply(row, message)
        elif kind == "tool/result" and self._withheld.words(row):
            self._leave_out(Kind.TOOL_RESULT, row, _text(message))
        elif kind == "user/message" and _is_a_prompt(exam, row, message, is_first=not self.dialogue.exchanges):
            if self._withheld.words(row):
                self._leave_out(Kind.PROMPT, row, _text(message))
            elif text := _text(message):
                self._add_prompt(Said(text, message.time, prompt_row=row))


def _queued(exam: Exam) -> Iterator[LeftOut]:
    for waiting in (waiting for queue in exam.inbox.queues.values() for waiting in queue):
        for message in messages_of(exam.log.event(waiting.row)):
            is_a_prompt = message.source_kind in ("user", None)
            if message.id == str(waiting.id or "") and is_a_prompt and (text := _text(message)):
                yield LeftOut(Kind.QUEUED_PROMPT, None, text)


def _is_a_summary(exam: Exam, row: int) -> bool:
    """From a compaction, or the copy that an earlier rescue made of one."""
    return is_checkpoint(exam, row) or str(exam.surface.ids.get(row)).startswith(SUMMARY_ID)


def dialogue_of(exam: Exam) -> Dialogue:
    collector = _Collector(exam)
    dialogue = collector.dialogue
    for row, is_summarised in _rows_still_meant(exam):
        if not is_summarised:
            collector.take(row)
        elif row in exam.surface.humans:
            dialogue.compacted_prompts.add(row)
    dialogue.left_out += _queued(exam)
    if summaries := [row for row in exam.surface.nodes if _is_a_summary(exam, row)]:
        (summary,) = messages_of(exam.current_event(max(summaries)))
        dialogue.summary = Said(_text(summary), summary.time)
    return dialogue
