"""Reads the evidence for whether one writer wrote two pieces in a row: their ids, turn numbers and times."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from sessiondoctor._codec.values import Json, count, dig, objects, string
from sessiondoctor._formats.events import first_time, is_replacement, is_written_on_opening, last_time
from sessiondoctor._formats.messages import answered_id, messages_in
from sessiondoctor._formats.vocabulary import INBOX

WINDOW = 40  # rows looked at on each side

_OPENING_IDS = {"llm/retry": "retryId", "command/run": "commandId", "compaction/start": "compactionId"}
_REFERRING_IDS = {
    "user/message": "id",
    "tool/call": "callId",
    "llm/retry-started": "retryId",
    "command/done": "commandId",
    "compaction/summary": "compactionId",
    "compaction/end": "compactionId",
}


class Label(Struct, frozen=True):
    """The type of a row, with the turn and the step that it names."""

    kind: str
    turn: int
    step: int | None

    def can_follow(self, previous: "Label | None") -> bool:
        """True if dsh could write this row right after the previous one."""
        if previous is None:
            return (self.kind, self.turn) == ("turn/start", 1)
        if self.kind == "turn/start":
            return previous.kind == "turn/end" and self.turn == previous.turn + 1
        between_steps = previous.kind in ("turn/start", "step/end")
        if self.turn != previous.turn or previous.kind == "turn/end":
            return False
        if self.kind == "turn/end":
            return between_steps
        if self.kind == "step/start":
            return between_steps and self.step == (previous.step or 0) + 1
        return not between_steps and self.step == previous.step

    def is_after(self, previous: "Label | None") -> bool:
        """True if dsh could write this row after the previous one, with some lost rows between them."""
        if previous is None or self.turn > previous.turn:
            return True
        if self.turn < previous.turn or previous.kind == "turn/end" or self.kind == "turn/start":
            return False
        if self.step is None or previous.step is None:
            return True
        is_another_step = self.kind == "step/start" or previous.kind == "step/end"
        return self.step > previous.step if is_another_step else self.step >= previous.step


def label_of(event: Json) -> Label | None:
    kind, turn, step = str(event.get("type")), count(dig(event, "data", "turn")), count(dig(event, "data", "step"))
    names_its_place = step is not None or kind in ("turn/start", "turn/end")
    rewrites_an_earlier_one = kind == "tool/result" and is_replacement(event)
    return Label(kind, turn, step) if turn and names_its_place and not rewrites_an_earlier_one else None


def _ids_opened(event: Json) -> Iterator[str]:
    kind = str(event.get("type"))
    if kind in _OPENING_IDS:
        yield str(dig(event, "data", _OPENING_IDS[kind]))
    for message in messages_in(event):
        if kind == INBOX:
            yield str(message.get("id"))
        yield from (str(block["id"]) for block in objects(message.get("content")) if "id" in block)


def _id_referred_to(event: Json) -> str | None:
    kind = str(event.get("type"))
    if not isinstance(event.get("data"), dict) or is_replacement(event):
        return None
    if kind == "tool/result":
        return string(answered_id(event))
    if kind == "user/message" and dig(event, "data", "source", "kind") != "user":
        return None  # only a person's prompt is sure to pass through the inbox
    return string(event["data"].get(_REFERRING_IDS.get(kind)))


class Ending(Struct, frozen=True):
    """The evidence in the last rows before a join."""

    label: Label | None
    time: int | None
    ids: frozenset[str]  # of the calls, queued prompts and so on that later rows may refer to
    has_a_hole: bool  # so some of its ids may be lost
    has_a_hole_after_its_label: bool

    @classmethod
    def of(cls, last_events: Sequence[Json], before_hole: int | None = None) -> "Ending":
        """`last_events` are in reverse order. If seqs are missing among them, `before_hole` is the index after that
        hole.
        """
        label = next(filter(None, map(label_of, last_events)), None)
        time = next(filter(None, map(last_time, last_events)), None)
        ids = {name for event in last_events for name in (*_ids_opened(event), _id_referred_to(event)) if name}
        is_label_old = before_hole is not None and not any(map(label_of, last_events[:before_hole]))
        return cls(label, time, frozenset(ids), before_hole is not None, is_label_old)

    @property
    def is_between_turns(self) -> bool:
        return self.label is None or self.label.kind == "turn/end"


class Beginning(NamedTuple):
    """The evidence in the first rows after a join."""

    label: Label | None
    time: int | None
    wanted_ids: frozenset[str]  # those that it refers to without having opened them
    is_a_resume: bool  # it starts with what dsh writes when it opens a session

    @classmethod
    def of(cls, first_events: Sequence[Json]) -> "Beginning":
        opened: set[str] = set()
        wanted = set()
        for event in first_events:
            opened.update(_ids_opened(event))
            if (name := _id_referred_to(event)) and name not in opened:
                wanted.add(name)
        is_a_resume = any(
            event["type"] == "session/end-seed" for event in takewhile(is_written_on_opening, first_events)
        )
        label = next(filter(None, map(label_of, first_events)), None)
        return cls(label, first_time(first_events[0]), frozenset(wanted), is_a_resume)

    def refers_to(self, ending: Ending) -> bool:
        return not self.wanted_ids.isdisjoint(ending.ids)

    def is_earlier_than(self, ending: Ending) -> bool:
        return self.time is not None and ending.time is not None and self.time < ending.time

    def can_follow(self, ending: Ending) -> bool:
        if ending.has_a_hole_after_its_label:
            return self.can_follow_a_hole(ending)
        has_its_ids = not self.wanted_ids or self.refers_to(ending) or ending.has_a_hole
        return has_its_ids and (self.label is None or self.label.can_follow(ending.label))

    def can_follow_a_hole(self, ending: Ending) -> bool:
        return self.label is None or self.label.is_after(ending.label)
