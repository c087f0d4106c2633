"""Messages as dsh writes them: content blocks, sources, streams."""

from .dsl import (
    ABSENT,
    ANY,
    BOOLEAN,
    COUNT,
    INTEGER,
    NAME,
    POSITIVE,
    STRING,
    TRUE,
    Schema,
    both,
    exact,
    list_of,
    loose,
    members,
    nullable,
    one_of,
    ref,
    tagged,
    when,
)
from .envelope import delta_runs

BLOCKS = list_of(ref("block"))


def record(version: int):
    """Up to v2 dsh's converter refuses any member that it does not know; later formats allow extras."""
    return exact if version < 3 else loose


def blocks(version: int) -> dict[str, Schema]:
    def block(spec):
        return record(version)({"type": ANY, **spec})

    size = {"width": POSITIVE, "height": POSITIVE}
    media = one_of("image/png", "image/jpeg", "image/webp", "image/gif")
    image = {"attachmentId": NAME, "mediaType": media, "bytes": COUNT, **size, "name?": STRING}
    return {
        "text reasoning": block({"text": STRING}),
        "tool-call": block({"id": NAME, "name": NAME, "arguments": STRING}),
        "image": block({"attachment": record(version)({**image, "originalDimensions?": record(version)(size)})}),
        "file": block({"attachment": record(version)({"attachmentId": NAME, "name": STRING, "bytes": COUNT})}),
    }


def _plugin_source() -> Schema:
    forms = one_of("instructions", "catalog", "snapshot", "notice", "relay", "recall")
    sections = list_of(exact({"name": NAME, "text": STRING}))
    spec = {"kind": ANY, "plugin": NAME, "form?": forms, "sections?": sections, "summary?": STRING}
    compaction = {"compactionId": NAME, "sourceCommandId?": NAME}
    return both(
        when({"plugin": one_of("compact")}, exact(spec | compaction), exact(spec)),
        when({"form": one_of("snapshot")}, members({"sections": ANY}), members({"sections": ABSENT})),
        when({"form": one_of("notice")}, members({"summary": ANY}), members({"summary": ABSENT})),
    )


def _early_sources(version: int) -> Schema:
    def source(spec, form=None):
        return exact({"kind": ANY, **spec, **({"form": one_of(form)} if form else {})})

    counts = dict.fromkeys(("originalMessages", "retainedMessages", "omittedMessages", "omittedBytes"), COUNT)
    reference = {"sessionId": NAME, "label": STRING, "capturedThroughSeq": nullable(COUNT), "inputIndex": COUNT}
    reference |= {"compacted": BOOLEAN, "truncated": BOOLEAN, **counts}
    if version:
        reference["capturedFormatVersion?"] = {**POSITIVE, "maximum": version}
    change = exact({"action": one_of("set", "replace", "remove"), "scope": STRING, "path": STRING, "digest?": STRING})
    skills = list_of(exact({"name": NAME, "description": STRING}))
    goal = {"goalId": NAME, "revision": POSITIVE}
    inline_goal = source({**goal, "round": one_of(0), "change": ref("goal-change")}) if version < 2 else ABSENT
    hook = dict.fromkeys(("provider", "source", "deliveryId", "ruleId"), NAME)
    return tagged(
        "kind",
        {
            "user": source({"rpcId?": NAME, "clientTimeZone?": NAME}),
            "plugin": _plugin_source(),
            "model": ref("model-source"),
            "tool": ref("tool-source"),
            "agent-instructions": source(
                {"changes": list_of(change), "baseline?": TRUE, "baselineIdentity?": NAME}, "instructions"
            ),
            "session-reference": source({"version": one_of(1), "references": list_of(exact(reference), 1)}, "recall"),
            "team-message": source({"teamId": NAME, "messageId": NAME, "senderId": NAME, "senderName": STRING}),
            "goal": when({"change": ANY}, inline_goal, source({**goal, "round": POSITIVE})),
            "skill-invocation": source({"name": NAME}, "instructions"),
            "skill-catalog": source({"entries": skills, "update?": TRUE}, "catalog"),
            "coordinator subagent-report agent-message": source({"senderSessionId": NAME}, "relay"),
            "subagent-settled": source({"summary": STRING, "senderSessionId": NAME}, "notice"),
            "webhook": source({**hook, "summary": STRING}, "notice"),
        },
    )


def source(version: int) -> Schema:
    if version < 3:
        return _early_sources(version)
    return tagged("kind", {"plugin": members({"plugin": NAME}) if version == 3 else ABSENT}, {})


def message(version: int, role: Schema, origin: Schema, content: Schema = BLOCKS, **more: Schema) -> Schema:
    return record(version)({"id": NAME, "role": role, "source": origin, "content": content, **more})


def _chunk() -> Schema:
    kinds = one_of("text", "reasoning", "image", "file", "tool-call")
    return tagged(
        "type",
        {
            "block-start": members({"blockType": kinds}),
            "block-end": members({"block": ref("block")}),
            "usage": members({"usage": {"not": {"type": "null"}}}),
            "finish": ANY,
            "text-delta reasoning-delta": members({"index": COUNT, "text": STRING}),
            "tool-call-delta": members({"index": COUNT, "id": STRING, "name?": STRING, "argumentsDelta": STRING}),
        },
    )


def shared_definitions(version: int) -> dict[str, Schema]:
    shape = record(version)
    tokens = ("totalTokens?", "cacheReadTokens?", "cacheWriteTokens?", "reasoningTokens?")
    failure = {"message": NAME, "code": NAME, "status?": {"type": "integer", "minimum": 100, "maximum": 599}}
    records = {"chunk": exact({"type": ANY, "time": INTEGER, "chunk": ref("chunk")})}
    return {
        "block": tagged("type", blocks(version)),
        "source": source(version),
        "model-source": shape({"kind": one_of("model"), "provider": NAME, "model": NAME, "replayState?": ANY}),
        "tool-source": shape({"kind": one_of("tool"), "callId": NAME}),
        "user-message": message(version, one_of("user"), ref("source")),
        "chunk": _chunk(),
        "stream": list_of(tagged("type", records | delta_runs({"type": ANY, "time0": INTEGER}))),
        "usage": shape(dict.fromkeys(("inputTokens", "outputTokens", *tokens), COUNT)),
        "failure": shape(
            {**failure, "providerRetryAfterMs?": {"type": "number", "exclusiveMinimum": 0}, "requestId?": NAME}
        ),
    }


def _result(version: int) -> Schema:
    shape = record(version)
    outcome = {"toolCallId": NAME, "isError?": BOOLEAN}
    failed = members({"isError": TRUE})
    if version == 4:
        body = message(version, one_of("tool"), ref("tool-source"), **outcome)
    else:
        wrapper = shape({"type": one_of("tool-result"), "content": BLOCKS, **outcome})
        body = message(version, one_of("user"), ref("tool-source"), list_of(wrapper, 1, 1))
        failed = members({"content": list_of(failed)})
    error = shape({"name": NAME, "code": NAME})
    data = shape({"turn": COUNT, "step": COUNT, "message": body, "error?": error, "meta?": ANY})
    return data | when({"error": ANY}, members({"message": failed}))


def message_events(version: int) -> dict[str, Schema]:
    shape = record(version)
    place = {"turn": POSITIVE, "step": POSITIVE}
    stream = {"stream": ref("stream")} if version >= 2 else {}
    reply = message(version, one_of("assistant"), ref("model-source"))
    events = {
        "user/message": ref("user-message"),
        "assistant/message": shape({**place, "message": reply, **stream, "usage?": ref("usage"), "interrupted?": TRUE}),
        "tool/result": _result(version),
        "assistant/chunk": loose({**place, "chunk": ref("chunk")}),
        "assistant/attempt": shape({**place, **stream}),
    }
    if version == 3:
        events["system/message"] = v3_system_message()
    if version == 4:
        system = message(version, one_of("system"), loose({"kind": one_of("system-prompt")}))
        events["system/message"] = loose({**place, "message": system})
        tool_changes = {"tool-addition tool-removal": members({"toolName": NAME, "tool": ABSENT})}
        content = list_of(tagged("type", blocks(version) | tool_changes))
        developer = message(version, one_of("developer"), ref("source"), content)
        events["developer/message"] = loose({**place, "message": developer}) | header_seq_rule()
    return events


def header_seq_rule() -> dict[str, Schema]:
    adds = {"type": "array", "contains": loose({"type": one_of("tool-addition")})}
    return when({"message": loose({"content": adds})}, members({"headerSeq": COUNT}), members({"headerSeq": ABSENT}))


def v3_system_message() -> Schema:
    """The one v3 payload that its own reader holds to an exact shape."""
    origin = both(loose({"kind": one_of("plugin")}), _plugin_source())
    body = message(2, one_of("system"), origin, list_of(tagged("type", blocks(2), {})))
    return exact({"turn": POSITIVE, "step": POSITIVE, "message": body})


def early_shapes() -> dict[str, Schema]:
    """The payloads of dsh's first weeks, which later releases rewrite as they read them."""
    flat = {"message": ABSENT, "content": ANY}
    failure = exact({"kind": ANY, "step": COUNT, "failure": loose({"message": STRING, "code": STRING})})
    text = exact({"kind": ANY, "step": COUNT, "message": STRING, "code?": STRING})
    reason = tagged("kind", {"aborted disposed": exact({"kind": ANY}), "error": when({"failure": ANY}, failure, text)})
    steering = when(
        {"message": ANY},
        exact({"turn": COUNT, "message": loose({})}),
        exact({"turn": COUNT, "content": ANY, "source": ANY}),
    )
    return {
        "user/message": loose({**flat, "id": ABSENT, "role": ABSENT, "source": ANY}),
        "assistant/message": loose({**flat, "provenance": loose({})}),
        "tool/result": loose({**flat, "callId": STRING, "isError": BOOLEAN}),
        "steering/message": steering,
        "turn/start": exact({"turn": POSITIVE, "trigger": loose({"kind": NAME})}),
        "turn/end": exact({"turn": POSITIVE, "reason": reason}),
        "request/header": loose({"header": loose({"messagePrefix": list_of(ANY)})}),
    }
