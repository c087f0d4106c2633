"""Follows turns and steps. After a row that is out of order it goes on from what that row claims."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from sessiondoctor._codec.values import Json, count, dig
from sessiondoctor._formats.vocabulary import INBOX
from sessiondoctor._replay.rows import Handler, Rows


class Turn(Struct):
    number: int
    start_row: int
    end_row: int | None = None
    reason: Any = None
    steps: int = 0

    @property
    def ending(self) -> Any:
        return dig(self.reason, "kind")

    @property
    def ended_well(self) -> bool:
        return self.ending in ("completed", "max-tokens")

    @property
    def error(self) -> Json | None:
        error = dig(self.reason, "error") if self.ending == "error" else None
        return error if isinstance(error, dict) else None


class Turns:
    def __init__(self, rows: Rows, on_step_closed: Callable[[int], None]) -> None:
        self._rows = rows
        self._on_step_closed = on_step_closed
        self.all: list[Turn] = []
        self.turn: int | None = None
        self.step: int | None = None
        self.last_step = 0
        self.out_of_order: list[int] = []  # rows that do not fit the turn and step that are open
        self.second_replies: list[tuple[int, int]] = []  # each with the reply before it in the same step
        self._reply_row: int | None = None
        self.outside_turns: list[int] = []  # rows that name no turn, but belong in one

    def handlers(self) -> dict[str, Handler]:
        return {
            "turn/start": self._turn_start,
            "turn/end": self._turn_end,
            "step/start": self._step_start,
            "step/end": self._step_end,
            "assistant/message": self._reply,
            **dict.fromkeys(("assistant/attempt", "system/message", "developer/message"), self.require_step),
            **dict.fromkeys(("request/header", "request/context"), self.require_turn),
        }

    def at(self, row: int) -> Turn | None:
        """The turn that a row is in, or the last one before it."""
        index = bisect_right(self.all, row, key=lambda turn: turn.start_row)
        return self.all[index - 1] if index else None

    def is_open(self, data: Json) -> bool:
        turn, step = data.get("turn"), data.get("step")
        if type(turn) is not int or type(step) is not int:
            turn, step = count(turn) or -1, count(step) or -1
        return turn == self.turn and step == self.step

    def require_step(self, row: int, event: Json, data: Json) -> None:
        if not self.is_open(data):
            self.out_of_order.append(row)

    def require_turn(self, row: int, event: Json, data: Json) -> None:
        if self.turn is None:
            self.outside_turns.append(row)

    def _close_step(self, row: int) -> None:
        self._on_step_closed(row)
        self.step = self._reply_row = None

    def _open_step(self, row: int, data: Json) -> None:
        self._close_step(row)
        self.step = self.last_step = count(data.get("step")) or self.last_step + 1
        if self.all:
            self.all[-1].steps = self.last_step

    def _is_restart(self, row: int) -> bool:
        """Old dsh left a turn open between steps when the next prompt came; the upgrade closes such a turn."""
        if self.step is not None or not self._rows.format.upgrade_closes_restarts or self._rows.kinds[row - 1] != INBOX:
            return False
        splice = self._rows.log.event(row - 1).get("data")
        return bool(dig(splice, "target") == "next-turn" and dig(splice, "inserted"))

    def _turn_start(self, row: int, event: Json, data: Json) -> None:
        expected = self.all[-1].number + 1 if self.all else 1
        number = count(data.get("turn"))
        if number != expected or (self.turn is not None and not self._is_restart(row)):
            self.out_of_order.append(row)
        self._close_step(row)
        self.turn = number or expected
        self.last_step = 0
        self.all.append(Turn(self.turn, row))

    def _turn_end(self, row: int, event: Json, data: Json) -> None:
        if self.turn is None or count(data.get("turn")) != self.turn or self.step is not None:
            self.out_of_order.append(row)
        if self.all and (self.turn is not None or data.get("turn") == self.all[-1].number):
            self.all[-1].end_row, self.all[-1].reason = row, data.get("reason")
        self._close_step(row)
        self.turn = None

    def _step_start(self, row: int, event: Json, data: Json) -> None:
        turn_and_step = count(data.get("turn")), count(data.get("step"))
        if self.turn is None or self.step is not None or turn_and_step != (self.turn, self.last_step + 1):
            self.out_of_order.append(row)
        self._open_step(row, data)

    def _step_end(self, row: int, event: Json, data: Json) -> None:
        self.require_step(row, event, data)
        self._close_step(row)

    def _reply(self, row: int, event: Json, data: Json) -> None:
        if not self.is_open(data):
            self.require_step(row, event, data)
            self._open_step(row, data)
        if self._reply_row is not None:
            self.second_replies.append((self._reply_row, row))
        self._reply_row = row
