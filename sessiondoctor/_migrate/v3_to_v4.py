"""v3 to v4: results lose their wrapper, what plugins own gets a prefix, and the catalog lists every subagent."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sessiondoctor._codec.values import Json, dig, objects
from sessiondoctor._formats import citations
from sessiondoctor._formats.catalog import Child
from sessiondoctor._formats.format import V3
from sessiondoctor._formats.messages import content_lists, messages_in, with_own_kind
from sessiondoctor._formats.references import Renumbering, remap
from sessiondoctor._formats.vocabulary import BLOCK_KINDS
from sessiondoctor._migrate.restarts import Restarts


def _unwrapped(message: Json) -> Json:
    wrapper = message.pop("content")[0]
    del wrapper["type"], message["role"]
    result = {"role": "tool"}
    for owner, members, own in (
        ("message", message, ("id", "source")),
        ("result", wrapper, ("toolCallId", "content", "isError")),
    ):
        result |= {key if key in own else f"plugin:{owner}:{key}": value for key, value in members.items()}
    return result


def _prefix(holder: Any, key: str) -> None:
    if holder[key] not in BLOCK_KINDS:
        holder[key] = f"plugin:{holder[key]}"


def _reshape(event: Json) -> None:
    data = event["data"]
    for message in messages_in(event):
        if isinstance(message.get("source"), dict):
            message["source"] = with_own_kind(message["source"], message.get("role"))
    for blocks in content_lists(event):
        for block in objects(blocks):
            _prefix(block, "type")
    if event["type"] == "tool/result":
        data["message"] = _unwrapped(data["message"])
    elif event["type"] in ("assistant/message", "assistant/attempt"):
        for chunk in (entry["chunk"] for entry in data["stream"] if "chunk" in entry):
            if chunk["type"] == "block-start":
                _prefix(chunk, "blockType")
            elif chunk["type"] == "block-end" and dig(chunk, "block", "type"):
                _prefix(chunk["block"], "type")


def header(old: Json) -> Json:
    return old


def events(old_header: Json, old_events: Iterable[Json], children: Sequence[Child]) -> Iterator[Json]:
    restarts, moves, seq, time = Restarts(), Renumbering(), 0, old_header["createdAt"]
    listed: set[str] = set()
    for event in old_events:
        if closer := restarts.closer_before(event):
            yield closer | {"seq": seq}
            seq += 1
        moves.add(int(event["seq"]), seq)
        event["seq"], time = seq, event["time"]
        seq += 1
        if event["type"] in V3.event_types:
            remap(event, V3, moves, pack=True)
            _reshape(event)
        else:
            event["type"] = f"plugin:{event['type']}"
            if "sourceEventSeqs" in event:
                event["sourceEventSeqs"] = citations.written(citations.spans(event["sourceEventSeqs"]), ranges=True)
        if event["type"] == "subagent/catalog":
            listed.add(str(dig(event, "data", "childId")))
        elif event["type"] == "session/end-seed" and event["data"].get("inherited") is True:
            listed.clear()
        yield event
    missing = sorted(
        (child for child in children if child.id not in listed), key=lambda child: (child.created_at, child.id)
    )
    for offset, child in enumerate(missing):
        yield {"type": "subagent/catalog", "seq": seq + offset, "time": time, "data": child.entry}
