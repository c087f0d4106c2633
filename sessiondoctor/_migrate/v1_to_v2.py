"""v1 to v2: chunk rows fold into the reply that they made, or into an attempt; `seedLength` becomes a marker."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct, field

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats import streams
from sessiondoctor._formats.builders import plugin_source
from sessiondoctor._formats.catalog import Child
from sessiondoctor._formats.events import last_time, seq_key
from sessiondoctor._formats.format import V2
from sessiondoctor._formats.references import Renumbering, remap
from sessiondoctor._formats.vocabulary import CHUNKS, ENDS_AN_ATTEMPT, GOAL_CHANGE, PACKED
from sessiondoctor._migrate.restarts import Restarts


def _stream_entry(event: Json) -> Json:
    """A delta becomes a run of one, unless it is a call's without an id or with an empty name."""
    data = event["data"]
    if event["type"] in PACKED:
        run = {key: value for key, value in data.items() if key not in ("turn", "step")}
        return {"type": event["type"], "time0": event["time0"], **run}
    chunk = data["chunk"]
    kind, is_call = chunk["type"], chunk["type"] == "tool-call-delta"
    if kind not in streams.DELTAS or (is_call and "" in (chunk["id"], chunk.get("name"))):
        return {"type": "chunk", "time": event["time"], "chunk": chunk}
    run = {"type": kind.replace("delta", "chunks"), "time0": event["time"], "index": chunk["index"], "dt": []}
    if is_call:
        return run | {key: chunk[key] for key in ("id", "name") if key in chunk} | {"args": [chunk["argumentsDelta"]]}
    return run | {"texts": [chunk["text"]]}


class _Attempt(Struct):
    turn_and_step: Json
    stream: list[Json] = field(default_factory=list)
    last_seq: int = 0
    last_time: Any = 0
    # Rows after the last chunk wait, since a failed attempt must stand where that chunk stood.
    held: list[Json] = field(default_factory=list)

    @property
    def is_finished(self) -> bool:
        return bool(dig(self.stream, -1, "chunk", "type") == "finish")

    def add(self, event: Json) -> None:
        entry = _stream_entry(event)
        if entry["type"] == "chunk":
            self.stream.append(entry)
            self.last_seq, self.last_time = event["seq"], event["time"]
            return
        members = streams.members_of_run(entry)
        self.last_seq = event[seq_key(event["type"])] + len(members) - 1
        ends_at = entry["time0"] + sum(entry["dt"])
        run = self.stream[-1] if self.stream else {}
        if all(run.get(key) == entry.get(key) for key in ("type", "index", "id", "name")):
            run["dt"] += [entry["time0"] - self.last_time, *entry["dt"]]
            streams.members_of_run(run).extend(members)
        else:
            self.stream.append(entry)
        self.last_time = ends_at


class _Folder:
    def __init__(self, cut: int | None) -> None:
        self.out: list[Json] = []
        self._cut = cut
        self._next_seq = 0
        self._moves = Renumbering()
        self._attempt: _Attempt | None = None

    def _append(self, event: Json) -> None:
        event["seq"] = self._next_seq
        self._next_seq += 1
        remap(event, V2, self._moves, pack=True)
        self.out.append(event)

    def mark_cut(self, time: Any) -> None:
        if self._cut is not None:
            self._cut = None
            self._append({"type": "session/end-seed", "seq": 0, "time": time, "data": {"inherited": True}})

    def emit(self, event: Json, *, is_new: bool = False) -> None:
        """A new event carries the old seq at which it arises."""
        old = event["seq"]
        if event["type"] == "session/end-seed":
            event["data"] = {"inherited": True} if old == self._cut else {}
            self._cut = None if old == self._cut else self._cut
        if self._cut is not None and old >= self._cut:
            self.mark_cut(event["time"])
        if not is_new:
            self._moves.add(int(old), self._next_seq)
        self._append(event)

    def _release(self, attempt: _Attempt) -> None:
        for event in attempt.held:
            self.emit(event)
        attempt.held.clear()

    def give_up(self) -> None:
        attempt, self._attempt = self._attempt, None
        if attempt:
            data = {**attempt.turn_and_step, "stream": attempt.stream}
            failed = {"type": "assistant/attempt", "seq": attempt.last_seq, "time": attempt.last_time, "data": data}
            self.emit(failed, is_new=True)
            self._release(attempt)

    def _chunk(self, event: Json, turn_and_step: Json) -> None:
        if self._attempt and (self._attempt.is_finished or self._attempt.turn_and_step != turn_and_step):
            self.give_up()
        self._attempt = self._attempt or _Attempt(turn_and_step)
        self._release(self._attempt)
        self._attempt.add(event)

    def _reply(self, event: Json, turn_and_step: Json) -> None:
        cites_nothing = event.pop("sourceEventSeqs", None) == []
        if self._attempt and (cites_nothing or self._attempt.turn_and_step != turn_and_step):
            self.give_up()
        attempt, self._attempt = self._attempt or _Attempt(turn_and_step), None
        self._release(attempt)
        event["data"]["stream"] = attempt.stream
        self.emit(event)

    def _goal_message(self, event: Json) -> None:
        """Early goals rode on a message; now the change is an event of its own."""
        change = {"type": GOAL_CHANGE, "seq": event["seq"], "time": event["time"]}
        self.emit(change | {"data": event["data"]["source"]["change"]}, is_new=True)
        event["data"]["source"] = plugin_source(V2, "goal")
        self.emit(event)

    def take(self, event: Json) -> None:
        kind, data = event["type"], event["data"]
        if kind in CHUNKS or kind == "assistant/message":
            handle = self._chunk if kind in CHUNKS else self._reply
            handle(event, {"turn": data["turn"], "step": data["step"]})
        elif kind == "user/message" and data["source"]["kind"] == "goal" and "change" in data["source"]:
            self._goal_message(event)
        elif self._attempt and kind not in ENDS_AN_ATTEMPT:
            self._attempt.held.append(event)
        else:
            self.give_up()
            self.emit(event)


def header(old: Json) -> Json:
    return {key: value for key, value in old.items() if key != "seedLength"} | {"isSeeded": "seedLength" in old}


def events(old_header: Json, old_events: Iterable[Json], children: Sequence[Child]) -> Iterator[Json]:
    folder, restarts = _Folder(old_header.get("seedLength")), Restarts()
    time = old_header["createdAt"]
    for event in old_events:
        time = last_time(event) or event.get("time", time)
        if closer := restarts.closer_before(event):
            folder.give_up()
            folder.emit(closer, is_new=True)
        folder.take(event)
        yield from folder.out
        folder.out.clear()
    folder.give_up()
    folder.mark_cut(time)
    yield from folder.out
