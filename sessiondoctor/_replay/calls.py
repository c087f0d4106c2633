"""Pairs each `tool-call` block with its `tool/call` and its result. Ids repeat, so nothing is keyed by one."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import orjson
from msgspec import Struct

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats.builders import NOT_STARTED
from sessiondoctor._replay.rows import Handler, Rows
from sessiondoctor._replay.turns import Turns


class Call(Struct, eq=False):
    message_row: int
    nth: int  # among the calls of its message
    id: Any
    name: Any
    turn: Any
    step: Any
    call_row: int | None = None
    result_row: int | None = None
    closed_at: int | None = None  # the row that ended its step, if that came before a result

    @property
    def turn_and_step(self) -> Json:
        return {"turn": self.turn, "step": self.step}


def by_reply(calls: Iterable[Call]) -> dict[int, list[Call]]:
    grouped: dict[int, list[Call]] = defaultdict(list)
    for call in calls:
        grouped[call.message_row].append(call)
    return dict(grouped)


class Calls:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.turns = Turns(rows, self._close_step)
        self._pending: dict[str, list[Call]] = {}
        self._arguments: dict[Call, Any] = {}
        self.all: list[Call] = []
        self.repeated: list[Call] = []
        self.misquoted: list[Call] = []  # tool/call differs from the block
        self.odd_arguments: list[Call] = []
        self.stray_calls: list[int] = []
        self.stray_results: list[int] = []
        self.coded_not_started: list[int] = []

    def handlers(self) -> dict[str, Handler]:
        return {"assistant/message": self._reply, "tool/call": self._call, "tool/result": self._result}

    @property
    def unanswered(self) -> list[Call]:
        """Those whose step ended without a result. A call in a step that is still open may yet get one."""
        return [call for call in self.all if call.result_row is None and call.closed_at is not None]

    def _close_step(self, row: int) -> None:
        for waiting in self._pending.values():
            for call in waiting:
                call.closed_at = row
        self._pending.clear()
        self._arguments.clear()

    def _reply(self, row: int, event: Json, data: Json) -> None:
        nth = 0
        for block in data["message"]["content"]:
            if type(block) is not dict or block.get("type") != "tool-call":
                continue
            call = Call(row, nth, block.get("id"), block.get("name"), data.get("turn"), data.get("step"))
            nth += 1
            self.all.append(call)
            waiting = self._pending.setdefault(str(call.id), [])
            if waiting:
                self.repeated.append(call)
            waiting.append(call)
            arguments = self._arguments[call] = block.get("arguments")
            try:
                orjson.loads(arguments or "{}")
            except orjson.JSONDecodeError:
                self.odd_arguments.append(call)

    def _call(self, row: int, event: Json, data: Json) -> None:
        self.turns.require_step(row, event, data)
        call_id = data.get("callId")
        for call in self._pending.get(str(call_id), ()):
            if call.call_row is None and call.id == call_id:
                call.call_row = row
                if (self._arguments.pop(call), call.name) != (data.get("arguments"), data.get("name")):
                    self.misquoted.append(call)
                return
        self.stray_calls.append(row)

    def _result(self, row: int, event: Json, data: Json) -> None:
        if "error" in data and dig(data, "error", "code") == NOT_STARTED["code"]:
            self.coded_not_started.append(row)
        if event.get("surfaceOp") != "append":
            self.turns.require_turn(row, event, data)
            return
        self.turns.require_step(row, event, data)
        waiting = self._pending.get(str(data["message"]["source"]["callId"]))
        if not waiting:
            self.stray_results.append(row)
            return
        call = waiting[0]
        if len(waiting) > 1 and (cited := self._rows.row_of(dig(event, "sourceEventSeqs", 0))) is not None:
            call = next((other for other in waiting if other.call_row == cited), call)
        waiting.remove(call)
        call.result_row = row
