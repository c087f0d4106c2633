"""A reply's stream: the chunks that the provider sent, from which dsh rebuilds the reply to compare the two."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

from msgspec import Struct, field

from sessiondoctor._codec import jsjson
from sessiondoctor._codec.values import MALFORMED, Json, dig

# A chunk or a run of deltas, with its type. A packed row keeps the type outside its data.
Record = tuple[str, Json]

_UNSET = object()
# For each kind of delta: the block that it builds, and the member that holds its text.
DELTAS = {
    "text-delta": ("text", "text"),
    "reasoning-delta": ("reasoning", "text"),
    "tool-call-delta": ("tool-call", "argumentsDelta"),
    "text-chunks": ("text", "texts"),
    "reasoning-chunks": ("reasoning", "texts"),
    "tool-call-chunks": ("tool-call", "args"),
}


def records_of_stream(stream: list[Json]) -> list[Record]:
    return [(chunk["type"], chunk) for entry in stream for chunk in [entry.get("chunk", entry)]]


def record_of_row(event: Json) -> Record:
    if event["type"] == "assistant/chunk":
        chunk = event["data"]["chunk"]
        return chunk["type"], chunk
    return event["type"], event["data"]


def members_of_run(run: Json) -> list[str]:
    members: list[str] = run["args"] if "args" in run else run["texts"]
    return members


def is_even_run(run: Json) -> bool:
    gaps = run["dt"]
    return len(gaps) + 1 == len(run.get("texts") or run["args"]) and abs(sum(gaps)) < 2**52


def unpacked(row: Json) -> Iterator[Json]:
    """The `assistant/chunk` events that a packed row stands for."""
    data = row["data"]
    kind = row["type"].replace("chunks", "delta")
    identity = {key: data[key] for key in ("index", "id", "name") if key in data}
    times = accumulate(data["dt"], initial=row["time0"])
    for offset, (time, text) in enumerate(zip(times, members_of_run(data), strict=False)):
        chunk = {"type": kind, **identity, DELTAS[kind][1]: text}
        turn_and_step = {"turn": data["turn"], "step": data["step"]}
        yield {
            "type": "assistant/chunk",
            "seq": row["seq0"] + offset,
            "time": time,
            "data": {**turn_and_step, "chunk": chunk},
        }


class Part(Struct):
    """One content block in the making."""

    kind: Any
    deltas: list[Record] = field(default_factory=list)
    final: Json | None = None

    @property
    def pieces(self) -> list[str]:
        held = (delta[DELTAS[kind][1]] for kind, delta in self.deltas)
        return [piece for text in held for piece in ([text] if isinstance(text, str) else text)]

    def set_pieces(self, pieces: Iterable[str]) -> None:
        supply = iter(pieces)
        for kind, delta in self.deltas:
            key = DELTAS[kind][1]
            delta[key] = next(supply, "") if isinstance(delta[key], str) else [next(supply, "") for _ in delta[key]]

    def block(self, index: Any) -> Json:
        if self.final is not None:
            return self.final
        if self.kind in ("text", "reasoning"):
            return {"type": self.kind, "text": jsjson.join(self.pieces)}
        if self.kind != "tool-call":
            raise LookupError("a block of this kind cannot be built from deltas")
        call_id = self.deltas[-1][1]["id"] if self.deltas else f"call-{index}"
        name = next((delta["name"] for _, delta in reversed(self.deltas) if delta.get("name")), "")
        return {"type": "tool-call", "id": call_id, "name": name, "arguments": jsjson.join(self.pieces)}


def parts_of(records: list[Record]) -> dict[Any, Part]:
    parts: dict[Any, Part] = {}
    for kind, record in records:
        if kind == "usage" or kind == "finish":
            continue
        index = record.get("index")
        part = parts.get(index)
        if part is None:
            first = DELTAS[kind][0] if kind in DELTAS else record.get("blockType") or record["block"]["type"]
            part = parts[index] = Part(first)
        if part.final is None:
            if kind == "block-end":
                part.final = record["block"]
            elif kind != "block-start":
                part.deltas.append((kind, record))
    return parts


def _streamed_whole(block: Json, index: int, time: Any) -> list[Json]:
    chunks = [
        {"type": "block-start", "index": index, "blockType": block["type"]},
        {"type": "block-end", "index": index, "block": dict(block)},
    ]
    return [{"type": "chunk", "time": time, "chunk": chunk} for chunk in chunks]


def rearranged(
    stream: list[Json], blocks: list[Json], old_positions: list[int | None], replay_state: Any
) -> list[Json]:
    """The stream of a reply that now has these blocks. `old_places` says where each stood, or None if it is new."""
    by_block: dict[Any, list[Json]] = {}
    closing = []
    for entry in stream:
        chunk = entry.get("chunk", entry)
        if chunk["type"] not in ("usage", "finish"):
            by_block.setdefault(chunk.get("index"), []).append(entry)
            continue
        closing.append(entry)
        if "replayState" in chunk:
            chunk["replayState"] = replay_state
    old_entries, time = list(by_block.values()), stream[0].get("time", stream[0].get("time0"))
    entries = []
    for index, (block, position) in enumerate(zip(blocks, old_positions, strict=True)):
        for entry in _streamed_whole(block, index, time) if position is None else old_entries[position]:
            entry.get("chunk", entry)["index"] = index
            entries.append(entry)
    return entries + closing


def _last(records: list[Record], wanted: str) -> Json:
    for kind, record in reversed(records):
        if kind == wanted:
            return record
    return {}


def _blocks(records: list[Record]) -> list[Json]:
    """Nearly always each block has its `block-end`, and the deltas need not be looked at."""
    finals: dict[Any, Any] = {}
    for kind, record in records:
        if kind != "usage" and kind != "finish" and finals.get(index := record.get("index")) is None:
            finals[index] = record["block"] if kind == "block-end" else None
    if None not in finals.values():
        return list(finals.values())
    return [part.block(index) for index, part in parts_of(records).items()]


def _rebuilt(records: list[Record], interrupted: bool) -> tuple[list[Json], Any]:
    blocks = _blocks(records)
    finish = _last(records, "finish")
    if not interrupted and "replayState" not in finish and dig(finish, "reason", "kind") != "max-tokens":
        return blocks, _UNSET
    # Calls cut off by the token limit never reach the reply.
    cut_short = dig(finish, "reason", "kind") == "max-tokens"
    kept = [not (cut_short and block["type"] == "tool-call") for block in blocks]
    state = finish.get("replayState", _UNSET)
    if isinstance(state, dict) and "blocks" in state:
        if not isinstance(state["blocks"], list) or len(state["blocks"]) != len(blocks):
            state = _UNSET
        elif not all(kept):
            remaining = [entry for entry, keep in zip(state["blocks"], kept, strict=True) if keep]
            state = {"response": state.get("response"), "blocks": remaining}
    if interrupted:
        kept = [block["type"] in ("text", "reasoning") and bool(block["text"].strip()) for block in blocks]
    return [block for block, keep in zip(blocks, kept, strict=True) if keep], state


def disagreement(records: list[Record], data: Json) -> str | None:
    """The member of a reply that differs from its stream, if any does."""
    if not records:
        return None
    try:
        content, state = _rebuilt(records, data.get("interrupted") is True)
        message = data.get("message", data)
        if content != message["content"]:
            return "content"
        if _last(records, "usage").get("usage", _UNSET) != data.get("usage", _UNSET):
            return "usage"
        source = message.get("source") or data["provenance"]
        return "replayState" if state != source.get("replayState", _UNSET) else None
    except MALFORMED:
        return "content"
