"""What surrounds a payload: the header line, an event's envelope, and packed rows."""

from sessiondoctor._formats.vocabulary import message_types, span_keys

from .dsl import (
    ABSENT,
    ANY,
    BOOLEAN,
    COUNT,
    INTEGER,
    NAME,
    NUMBER,
    STRING,
    TRUE,
    Schema,
    either,
    exact,
    list_of,
    loose,
    one_of,
)

CITATIONS = list_of(either(COUNT, list_of(COUNT, 2, 2)))


def header(version: int, *, tolerant: bool = False) -> Schema:
    spec = {
        "type": one_of("session"),
        "version": one_of(version),
        "id": NAME,
        "createdAt": COUNT,
        "delegationDepth": COUNT,
        "cwd?": STRING,
        "parentSession?": STRING,
        "origin?": one_of("subagent"),
        "agentPreset?": STRING,
        **({"seedLength?": COUNT} if version < 2 else {"isSeeded": BOOLEAN}),
    }
    return loose(spec | {"sandboxMode": ABSENT, "approvalPolicy": ABSENT}) if tolerant else exact(spec)


def event(version: int, kind: str, data: Schema) -> Schema:
    spec = {"type": one_of(kind), "seq": COUNT, "time": INTEGER, "data": data, "ignorable?": TRUE}
    if kind in message_types(version) or kind == "steering/message":
        span = exact({"op": one_of("replace"), **dict.fromkeys(span_keys(version), COUNT)})
        spec["surfaceOp"] = either(one_of("append"), span)
        if version < 2 or kind != "assistant/message":
            spec["sourceEventSeqs?"] = CITATIONS
    return exact(spec)


def unknown_event(version: int) -> Schema:
    spec = {"type": STRING, "seq": COUNT, "time": INTEGER, "data": ANY, "ignorable?": TRUE}
    return exact(spec | ({"surfaceOp?": ANY, "sourceEventSeqs?": CITATIONS} if version >= 3 else {}))


def delta_runs(place: dict[str, Schema], *, tolerant: bool = False) -> dict[str, Schema]:
    """The three kinds of run, as packed rows (v0, v1) and streams (later) both hold them."""
    name = STRING if tolerant else NAME
    run = {**place, "index": NUMBER if tolerant else COUNT, "dt": list_of({"type": "integer"})}
    texts = exact({**run, "texts": list_of(STRING, 1)})
    calls = exact({**run, "id": name, "name?": name, "args": list_of(STRING, 1)})
    return {"text-chunks": texts, "reasoning-chunks": texts, "tool-call-chunks": calls}


def packed_rows(*, tolerant: bool = False) -> dict[str, Schema]:
    runs = delta_runs(dict.fromkeys(("turn", "step"), NUMBER if tolerant else COUNT), tolerant=tolerant)
    return {
        kind: exact({"type": one_of(kind), "seq0": COUNT, "time0": INTEGER, "data": data})
        for kind, data in runs.items()
    }
