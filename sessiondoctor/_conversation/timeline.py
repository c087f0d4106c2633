"""Reads a log of any format, however broken, into the entries that `show` and the exports present."""

from collections import deque
from collections.abc import Callable, Iterator
from enum import Enum, auto
from itertools import groupby
from typing import Any

from msgspec import Struct, structs

from sessiondoctor._codec.jsjson import join
from sessiondoctor._codec.values import MALFORMED, Json, count, dig, string
from sessiondoctor._conversation.answers import AnswerReader
from sessiondoctor._conversation.contents import Contents
from sessiondoctor._conversation.messages import (
    Attachment,
    Block,
    Message,
    Reasoning,
    ToolCall,
    UnknownBlock,
    messages_of,
)
from sessiondoctor._conversation.tool_calls import Status, status_of
from sessiondoctor._formats import streams
from sessiondoctor._formats.events import first_time, is_replacement
from sessiondoctor._formats.messages import answered_id
from sessiondoctor._formats.vocabulary import BOUNDARIES, CHUNKS, ENDS_AN_ATTEMPT, INBOX, MESSAGES
from sessiondoctor._language import tr
from sessiondoctor._results import Finding

_NAME_THEIR_TURN = BOUNDARIES | MESSAGES | CHUNKS | {"assistant/attempt", "steering/message", "tool/call", "llm/retry"}


class Kind(Enum):
    TURN = auto()
    STEP = auto()
    ENDING = auto()
    PROMPT = auto()
    UNDELIVERED = auto()  # a prompt that is still in the queue
    CONTEXT = auto()
    SUMMARY = auto()
    REPLY = auto()
    REASONING = auto()
    CALL = auto()
    RESULT = auto()
    RETRY = auto()
    COMMAND = auto()
    SUBAGENT = auto()
    MALFORMED = auto()
    FAULT = auto()


class TimelineEntry(Struct, frozen=True):
    kind: Kind
    line: int
    time: int | None
    turn: int | None
    parts: tuple[str | Attachment, ...] = ()
    name: str = ""  # of the tool, the command, the step, the kind of ending, or the type of a malformed row
    id: str = ""  # of the call, or of the subagent
    model: str | None = None
    failed: bool = False
    rewritten: bool = False  # it replaces an earlier result in the model's view
    unfinished: bool = False  # it was streamed, but never became a message
    finding: Finding | None = None

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def ends_early(self) -> bool:
        return self.kind is Kind.ENDING and self.name != "completed"


_KINDS_OF_BLOCKS: dict[type, Kind] = {ToolCall: Kind.CALL, Reasoning: Kind.REASONING}
_KINDS_OF_STREAMED_BLOCKS = {"tool-call": Kind.CALL, "reasoning": Kind.REASONING}


def _part(block: Block) -> str | Attachment:
    if isinstance(block, Attachment):
        return block
    if isinstance(block, ToolCall):
        return block.arguments
    return block.shown if isinstance(block, UnknownBlock) else block.text


def _split(entry: TimelineEntry, message: Message) -> Iterator[TimelineEntry]:
    """A message's calls and reasoning are entries of their own."""
    if not message.blocks:
        yield entry
    for kind, run in groupby(message.blocks, lambda block: _KINDS_OF_BLOCKS.get(type(block), entry.kind)):
        blocks = list(run)
        if kind is not Kind.CALL:
            yield structs.replace(entry, kind=kind, parts=tuple(map(_part, blocks)))
        for call in (block for block in blocks if isinstance(block, ToolCall)):
            yield structs.replace(entry, kind=kind, parts=(call.arguments,), name=call.name, id=call.id)


def _message_of(event: Json) -> Message:
    """Raises one of MALFORMED if the row holds none, or one without content."""
    message = messages_of(event)[0]
    if not message.has_content:
        raise KeyError("content")
    return message


def _ending(entry: TimelineEntry, reason: Any) -> TimelineEntry:
    kind = str(dig(reason, "kind") or tr("for no reason"))
    message = dig(reason, "error", "message") or dig(reason, "message") or dig(reason, "failure", "message")
    return structs.replace(entry, parts=(f"{kind}: {message}" if message else kind,), name=kind, failed=kind == "error")


class _Reader:
    def __init__(self) -> None:
        self.turn: int | None = None  # that of the last row
        self._open_turn: int | None = None
        self._turns_seen: set[int] = set()
        self._model: str | None = None
        self._tools: dict[str, str] = {}  # by the id of the call
        self._queued: dict[str, tuple[TimelineEntry, Message]] = {}
        self._answers = AnswerReader()
        self._streamed: list[streams.Record] = []
        self._stream_start = TimelineEntry(Kind.REPLY, 0, None, None)

    def _unfinished(self) -> Iterator[TimelineEntry]:
        records, self._streamed = self._streamed, []
        try:
            said = [(str(part.kind), join(part.pieces)) for part in streams.parts_of(records).values()]
        except MALFORMED:
            return
        for block_type, text in said:
            if text:
                kind = _KINDS_OF_STREAMED_BLOCKS.get(block_type, Kind.REPLY)
                yield structs.replace(self._stream_start, kind=kind, parts=(text,), model=self._model, unfinished=True)

    def _follow_turns(self, row_type: str, event: Json) -> bool:
        """Whether the row starts a turn. It need not be a `turn/start`, which may be lost."""
        has_say = row_type in _NAME_THEIR_TURN and not is_replacement(event)
        named = count(dig(event, "data", "turn")) if has_say else None
        is_new = bool(named) and named not in self._turns_seen
        if named and (is_new or row_type in ("turn/start", "step/start")):  # a late row does not reopen its turn
            self._open_turn = named
            self._turns_seen.add(named)
        self.turn = named or self._open_turn
        return is_new or row_type == "turn/start"

    def _entries(self, row_type: str, event: Json, number: int) -> Iterator[TimelineEntry]:
        data = event.get("data")

        def entry(kind: Kind, **details: Any) -> TimelineEntry:
            return TimelineEntry(kind, number, first_time(event), self.turn, **details)

        if row_type in CHUNKS:
            if not self._streamed:
                self._stream_start = entry(Kind.REPLY)
            self._streamed.append(streams.record_of_row(event))
            return
        match row_type:
            case "assistant/attempt":
                self._streamed = streams.records_of_stream(event["data"]["stream"])
                self._stream_start = entry(Kind.REPLY)
                yield from self._unfinished()
            case "step/start":
                yield entry(Kind.STEP, name=str(dig(data, "step")))
            case "turn/end":
                yield _ending(entry(Kind.ENDING, model=self._model), dig(data, "reason"))
            case "request/header":
                self._model = string(dig(data, "header", "config", "model")) or self._model
            case "user/message" | "steering/message":
                message = _message_of(event)
                self._queued.pop(message.id, None)
                kind = Kind.PROMPT if message.source_kind == "user" else Kind.CONTEXT
                yield from _split(entry(Kind.SUMMARY if is_replacement(event) else kind), message)
            case "assistant/message":
                self._streamed = []
                message = _message_of(event)
                self._model = string(dig(message.source, "model")) or self._model
                for piece in _split(entry(Kind.REPLY, model=self._model), message):
                    if piece.kind is Kind.CALL:
                        self._tools[piece.id] = piece.name
                    yield piece
            case "tool/result":
                message, call_id = _message_of(event), str(answered_id(event))
                yield entry(
                    Kind.RESULT,
                    parts=tuple(map(_part, message.blocks)),
                    name=self._tools.get(call_id, "?"),
                    id=call_id,
                    failed=message.is_error or status_of(event) is Status.FAILED,
                    rewritten=is_replacement(event),
                )
            case "llm/retry":
                yield entry(Kind.RETRY, parts=(str(dig(data, "failure", "message")),))
            case "command/run":
                yield entry(Kind.COMMAND, parts=(f"/{dig(data, 'name')}",))
            case "subagent/catalog":
                yield entry(Kind.SUBAGENT, id=str(dig(data, "childId")), name=string(dig(data, "label")) or "")
            case _ if row_type == INBOX:
                for message in messages_of(event):
                    if message.source_kind == "user":
                        self._queued[message.id] = entry(Kind.UNDELIVERED), message

    def read(self, number: int, line: bytes, event: Json | None) -> Iterator[TimelineEntry]:
        if event is None:
            yield TimelineEntry(Kind.MALFORMED, number, None, self.turn, (line.decode(errors="replace"),))
            return
        row_type = str(event.get("type"))
        starts_turn = self._follow_turns(row_type, event)
        if self._streamed and (starts_turn or row_type in ENDS_AN_ATTEMPT):
            yield from self._unfinished()
        if starts_turn:
            yield TimelineEntry(
                Kind.TURN, number, first_time(event), self.turn, name=str(count(dig(event, "data", "turn")) or "?")
            )
        try:
            yield from self._entries(row_type, event, number)
            for answer in self._answers.answers_in(event):
                yield TimelineEntry(Kind.PROMPT, number, first_time(event), self.turn, (answer,))
        except MALFORMED:
            text = line.decode(errors="replace")
            yield TimelineEntry(Kind.MALFORMED, number, first_time(event), self.turn, (text,), name=row_type)

    def left_over(self) -> Iterator[TimelineEntry]:
        yield from self._unfinished()
        for entry, message in self._queued.values():
            yield from _split(entry, message)


def entries_of(contents: Contents, on_row: Callable[[int, Json], None] | None = None) -> Iterator[TimelineEntry]:
    """In the order of the log, each fault after its row. The faults of the whole session come first, in no turn."""
    reader = _Reader()
    worth_marking = (finding for finding in contents.result.findings if not finding.is_minor)
    faults = deque(sorted(worth_marking, key=lambda finding: finding.row or 0))

    def next_fault() -> TimelineEntry:
        finding = faults.popleft()
        return TimelineEntry(Kind.FAULT, finding.row or 0, None, reader.turn, finding=finding)

    for number, line, event in contents.rows():
        if on_row and event:
            on_row(number, event)
        yield from reader.read(number, line, event)
        while faults and (faults[0].row or 0) <= number:
            yield next_fault()
    yield from reader.left_over()
    while faults:
        yield next_fault()
