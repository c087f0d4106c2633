"""Writes a retelling and a session's state as a new log, in shapes that any provider takes."""

import itertools
from collections.abc import Iterator

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json
from sessiondoctor._formats import builders
from sessiondoctor._formats.format import format_of
from sessiondoctor._log import Log
from sessiondoctor._repair.state import State, rows_for_a_new_log
from sessiondoctor._verbs.rescue.dialogue import Exchange
from sessiondoctor._verbs.rescue.retelling import Retelling

_Timed = tuple[Json, int | None]  # an event, and the time of what it retells


class _Writer:
    def __init__(self, header: Json, retelling: Retelling, state: State, system_prompt: str) -> None:
        self._header, self._retelling, self._state, self._system_prompt = header, retelling, state, system_prompt
        self._format = format_of(header)
        self._numbers = itertools.count()

    def _id(self, prefix: str = builders.RESCUED_ID) -> str:
        return prefix + builders.digest(self._header["id"], next(self._numbers))

    def _note(self, text: str, prefix: str = builders.RESCUED_ID) -> Json:
        return builders.note(self._format, self._id(prefix), [builders.text_block(text)])

    def _before_the_first_prompt(self) -> Iterator[Json]:
        if self._format.has_system_messages:
            yield builders.system_message(self._format, {"turn": 1, "step": 1}, self._id(), self._system_prompt)

    def _after_the_first_prompt(self) -> Iterator[Json]:
        yield self._note(self._retelling.opening)
        if summary := self._retelling.turns.summary:
            yield self._note(summary.text, builders.SUMMARY_ID)

    def _turn(self, number: int, exchange: Exchange, *, is_last: bool) -> Iterator[_Timed]:
        yield builders.boundary("turn/start", number), next((said.time for said in exchange.prompts), None)
        yield builders.boundary("step/start", number, 1), None
        if number == 1:
            yield from ((event, None) for event in self._before_the_first_prompt())
        for said in exchange.prompts:
            content = [builders.text_block(said.text)]
            prompt = {"id": self._id(), "role": "user", "content": content, "source": {"kind": "user"}}
            yield builders.message_event("user/message", prompt), said.time
        if number == 1:
            yield from ((event, None) for event in self._after_the_first_prompt())
        for said in exchange.replies:
            place, content = {"turn": number, "step": 1}, [builders.text_block(said.text)]
            yield builders.reply(self._format, place, self._id(), exchange.route, content), said.time
        if is_last and self._state.todos:  # dsh shows a list until the next turn starts
            yield {"type": "todo/write", "data": {"todos": self._state.todos}}, None
        yield builders.boundary("step/end", number, 1), None
        yield {"type": "turn/end", "data": {"turn": number, "reason": {"kind": "completed"}}}, None

    def events(self) -> Iterator[_Timed]:
        exchanges, now = self._retelling.turns.exchanges, self._header["createdAt"]
        for number, exchange in enumerate(exchanges, 1):
            yield from self._turn(number, exchange, is_last=number == len(exchanges))
        if self._retelling.handover.text:
            yield self._note(self._retelling.handover.text, builders.HANDOVER_ID), now
        yield from ((event, now) for event in rows_for_a_new_log(self._state, self._header))


def log_of(header: Json, retelling: Retelling, state: State, system_prompt: str, title: str) -> Log:
    timed = [*_Writer(header, retelling, state, system_prompt).events(), (builders.title(title), header["createdAt"])]
    lines, time = [], next(time for _, time in timed if time is not None)
    for seq, (event, own_time) in enumerate(timed):
        time = own_time or time
        lines.append(dumps(builders.stamped(event, seq, time)))
    return Log.new(header, lines)
