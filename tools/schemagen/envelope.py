"""What surrounds a payload: the header line, an event's envelope, and packed rows."""

from sessiondoctor._formats.format import V3, Format
from sessiondoctor._formats.newer import ORIGINS

from .dsl import (
    ABSENT,
    ANY,
    BOOLEAN,
    COUNT,
    EVENT_SEQ,
    NAME,
    NUMBER,
    OWN_SEQ,
    SEQ,
    STRING,
    TIME,
    TRUE,
    Schema,
    either,
    exact,
    list_of,
    loose,
    marked,
    named,
    one_of,
)

CITATIONS = marked(
    "citations",
    named(
        "citations",
        "The earlier events that this one was made from, as seqs and inclusive [first, last] ranges.",
        list_of(either(SEQ, list_of(SEQ, 2, 2))),
    ),
)


def header(format: Format, *, tolerant: bool = False) -> Schema:
    spec = {
        "type": one_of("session"),
        "version": one_of(format.number),
        "id": NAME,
        "createdAt": COUNT,
        "delegationDepth": COUNT,
        "cwd?": STRING,
        "parentSession?": STRING,
        "origin?": one_of(*ORIGINS) if format.has_later_shapes else one_of("subagent"),
        "agentPreset?": STRING,
        **({"seedLength?": COUNT} if format.has_seed_length else {"isSeeded": BOOLEAN}),
    }
    return loose(spec | {"sandboxMode": ABSENT, "approvalPolicy": ABSENT}) if tolerant else exact(spec)


def _surface_op(format: Format) -> Schema:
    span = exact({"op": one_of("replace"), **dict.fromkeys(format.span_keys, EVENT_SEQ)})
    return named(
        "surface-op",
        "Whether a message is added to the end of what the model sees, or replaces a span of it.",
        either(one_of("append"), span),
    )


def event(format: Format, kind: str, data: Schema) -> Schema:
    spec = {"type": one_of(kind), "seq": OWN_SEQ, "time": TIME, "data": data, "ignorable?": TRUE}
    if kind in format.message_types or kind == "steering/message":
        spec["surfaceOp"] = _surface_op(format)
        if format.has_chunk_rows or kind != "assistant/message":
            spec["sourceEventSeqs?"] = CITATIONS
    return exact(spec)


def unknown_event(format: Format) -> Schema:
    spec = {"type": STRING, "seq": OWN_SEQ, "time": TIME, "data": ANY, "ignorable?": TRUE}
    return exact(spec | ({"surfaceOp?": ANY, "sourceEventSeqs?": CITATIONS} if format.reads(V3) else {}))


def delta_runs(holder: str, place: dict[str, Schema], *, tolerant: bool = False) -> dict[str, Schema]:
    """The three kinds of run, as packed rows (v0, v1) and streams (later) both hold them."""
    name = STRING if tolerant else NAME
    run = {**place, "index": NUMBER if tolerant else COUNT, "dt": list_of({"type": "integer"})}
    texts = named(
        f"{holder}-text-run",
        "Consecutive pieces of one text or reasoning block, with the milliseconds between them in dt.",
        exact({**run, "texts": list_of(STRING, 1)}),
    )
    calls = named(
        f"{holder}-call-run",
        "Consecutive pieces of one tool call's arguments, with the milliseconds between them in dt.",
        exact({**run, "id": name, "name?": name, "args": list_of(STRING, 1)}),
    )
    return {"text-chunks": texts, "reasoning-chunks": texts, "tool-call-chunks": calls}


def packed_rows(*, tolerant: bool = False) -> dict[str, Schema]:
    runs = delta_runs("packed", dict.fromkeys(("turn", "step"), NUMBER if tolerant else COUNT), tolerant=tolerant)
    return {
        kind: exact({"type": one_of(kind), "seq0": OWN_SEQ, "time0": TIME, "data": data}) for kind, data in runs.items()
    }
