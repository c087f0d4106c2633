"""Every tool call of a log, with what it was about and how it ended."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._conversation.tool_calls import (
    Status,
    file_changed_by,
    on_one_line,
    only_looks,
    parsed_arguments,
    status_of,
    subject_of,
)
from sessiondoctor._formats.messages import blocks_of
from sessiondoctor._formats.vocabulary import DISPATCHES
from sessiondoctor._rules.views.exam import Exam


class Action(Struct, frozen=True):
    reply_row: int  # of the model's reply that led to it
    result_row: int | None
    turn: int | None
    tool: str
    subject: str
    status: Status
    changed_file: str | None
    only_looks: bool

    @property
    def needs_checking(self) -> bool:
        """It may have had an effect that nobody knows of."""
        return self.status is Status.MAY_HAVE_RUN and not self.only_looks

    @property
    def name(self) -> str:
        return f"{self.subject} ({self.tool})".lstrip()

    @property
    def name_without_subject(self) -> str:
        return f"A call to {self.tool}, which is not quoted since the provider may reject it"

    @property
    def line(self) -> str:
        return f"{self.name}: {self.status.value}"


def _action(exam: Exam, reply_row: int, call: Any, result_row: int | None, *, has_started: bool) -> Action:
    """`call` has the tool's `name` and its `arguments`."""
    if result_row is not None:
        status = status_of(exam.current_event(result_row))
    else:
        status = Status.MAY_HAVE_RUN if has_started else Status.NOT_STARTED
    tool, arguments = on_one_line(str(dig(call, "name")), 60), parsed_arguments(dig(call, "arguments"))
    turn = exam.turns.at(reply_row)
    return Action(
        reply_row=reply_row,
        result_row=result_row,
        turn=turn.number if turn else None,
        tool=tool,
        subject=subject_of(arguments),
        status=status,
        changed_file=file_changed_by(tool, arguments),
        only_looks=only_looks(tool, arguments),
    )


def _of_the_model(exam: Exam) -> Iterator[Action]:
    for row, calls in exam.calls_by_reply.items():
        if row in exam.surface.replacing:  # the calls are those of the reply that it replaces
            continue
        blocks = [block for block in blocks_of(exam.current_event(row)) if block.get("type") == "tool-call"]
        for call, block in zip(calls, blocks, strict=False):
            yield _action(exam, row, block, call.result_row, has_started=call.call_row is not None)


def _nested(exam: Exam) -> Iterator[Action]:
    running: dict[str, tuple[int, Json]] = {}
    reply_row = 0
    for row in exam.of_kind("assistant/message", *DISPATCHES):
        if exam.kinds[row] == "assistant/message":
            reply_row = row
        elif isinstance(call := exam.log.event(row).get("data"), dict):
            running[str(call.get("subCallId"))] = reply_row, call
            if not exam.kinds[row].endswith("-start"):
                del running[str(call.get("subCallId"))]
                yield _action(exam, reply_row, call, row, has_started=True)
    for reply_row, call in running.values():
        yield _action(exam, reply_row, call, None, has_started=True)


def actions(exam: Exam) -> list[Action]:
    """In the order of the log."""
    return sorted([*_of_the_model(exam), *_nested(exam)], key=lambda action: action.reply_row)


def actions_by_reply(exam: Exam) -> dict[int, list[Action]]:
    grouped: dict[int, list[Action]] = {}
    for action in exam.shared(actions):
        grouped.setdefault(action.reply_row, []).append(action)
    return grouped
