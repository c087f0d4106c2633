"""Messages as dsh writes them: content blocks, sources, streams."""

from sessiondoctor._formats.format import V1, V2, V4, Format
from sessiondoctor._formats.messages import SYSTEM_PROMPT_PLUGIN
from sessiondoctor._formats.seq_fields import CARD_NOTICE

from .dsl import (
    ABSENT,
    ANY,
    BOOLEAN,
    COUNT,
    EVENT_SEQ,
    NAME,
    POSITIVE,
    PRESENT,
    SEQ,
    STRING,
    TIME,
    TRUE,
    Schema,
    both,
    exact,
    integer,
    list_of,
    loose,
    marked,
    members,
    named,
    nullable,
    one_of,
    tagged,
    when,
)
from .envelope import delta_runs
from .goals import goal_change


def record(format: Format):
    """Up to v2 dsh's converter refuses any member that it does not know; later formats allow extras."""
    return exact if format.upgrade_wants_exact_rows else loose


def _block_kinds(format: Format) -> dict[str, Schema]:
    shape = record(format)
    size = {"width": POSITIVE, "height": POSITIVE}
    media = one_of("image/png", "image/jpeg", "image/webp", "image/gif")
    image = {"attachmentId": NAME, "mediaType": media, "bytes": COUNT, **size, "name?": STRING}
    return {
        "text reasoning": shape({"type": ANY, "text": STRING}),
        "tool-call": shape({"type": ANY, "id": NAME, "name": NAME, "arguments": STRING}),
        "image": shape({"type": ANY, "attachment": shape({**image, "originalDimensions?": shape(size)})}),
        "file": shape({"type": ANY, "attachment": shape({"attachmentId": NAME, "name": STRING, "bytes": COUNT})}),
    }


def block(format: Format) -> Schema:
    return named("block", "One part of a message's content.", tagged("type", _block_kinds(format)))


def blocks(format: Format) -> Schema:
    return named("blocks", "The content of a message or of a tool's output.", list_of(block(format)))


def _plugin_source() -> Schema:
    forms = one_of("instructions", "catalog", "snapshot", "notice", "relay", "recall")
    sections = list_of(exact({"name": NAME, "text": STRING}))
    spec = {"kind": ANY, "plugin": NAME, "form?": forms, "sections?": sections, "summary?": STRING}
    compaction = {"compactionId": NAME, "sourceCommandId?": NAME}
    rules = both(
        when({"plugin": one_of("compact")}, exact(spec | compaction), exact(spec)),
        when({"form": one_of("snapshot")}, members({"sections": ANY}), members({"sections": ABSENT})),
        when({"form": one_of("notice")}, members({"summary": ANY}), members({"summary": ABSENT})),
    )
    return named("plugin-source", "The source of a message that a plugin added.", rules)


def _early_sources(format: Format) -> Schema:
    def kind(spec, form=None):
        return exact({"kind": ANY, **spec, **({"form": one_of(form)} if form else {})})

    counts = dict.fromkeys(("originalMessages", "retainedMessages", "omittedMessages", "omittedBytes"), COUNT)
    captured = marked("other-session", nullable(SEQ))
    reference = {"sessionId": NAME, "label": STRING, "capturedThroughSeq": captured, "inputIndex": COUNT}
    reference |= {"compacted": BOOLEAN, "truncated": BOOLEAN, **counts}
    if format.reads(V1):
        reference["capturedFormatVersion?"] = integer(1, format.number)
    change = exact({"action": one_of("set", "replace", "remove"), "scope": STRING, "path": STRING, "digest?": STRING})
    skills = list_of(exact({"name": NAME, "description": STRING}))
    goal = {"goalId": NAME, "revision": POSITIVE}
    inline_goal = ABSENT if format.reads(V2) else kind({**goal, "round": one_of(0), "change": goal_change()})
    hook = dict.fromkeys(("provider", "source", "deliveryId", "ruleId"), NAME)
    return tagged(
        "kind",
        {
            "user": kind({"rpcId?": NAME, "clientTimeZone?": NAME}),
            "plugin": _plugin_source(),
            "model": model_source(format),
            "tool": tool_source(format),
            "agent-instructions": kind(
                {"changes": list_of(change), "baseline?": TRUE, "baselineIdentity?": NAME}, "instructions"
            ),
            "session-reference": kind({"version": one_of(1), "references": list_of(exact(reference), 1)}, "recall"),
            "team-message": kind({"teamId": NAME, "messageId": NAME, "senderId": NAME, "senderName": STRING}),
            "goal": when({"change": ANY}, inline_goal, kind({**goal, "round": POSITIVE})),
            "skill-invocation": kind({"name": NAME}, "instructions"),
            "skill-catalog": kind({"entries": skills, "update?": TRUE}, "catalog"),
            "coordinator subagent-report agent-message": kind({"senderSessionId": NAME}, "relay"),
            "subagent-settled": kind({"summary": STRING, "senderSessionId": NAME}, "notice"),
            "webhook": kind({**hook, "summary": STRING}, "notice"),
        },
    )


def source(format: Format) -> Schema:
    if format.upgrade_wants_exact_rows:
        kinds = _early_sources(format)
    else:
        kinds = tagged("kind", {"plugin": members({"plugin": NAME}) if format.has_plugin_source_kind else ABSENT}, {})
    return named("source", "Who or what a message came from.", kinds)


def model_source(format: Format) -> Schema:
    spec = {"kind": one_of("model"), "provider": NAME, "model": NAME, "replayState?": ANY}
    return named("model-source", "The provider and model that wrote a reply.", record(format)(spec))


def tool_source(format: Format) -> Schema:
    spec = {"kind": one_of("tool"), "callId": NAME}
    return named("tool-source", "The call that a result answers.", record(format)(spec))


def message(format: Format, role: Schema, origin: Schema, content: Schema | None = None, **more: Schema) -> Schema:
    return record(format)({"id": NAME, "role": role, "source": origin, "content": content or blocks(format), **more})


def user_message(format: Format) -> Schema:
    spec = message(format, one_of("user"), source(format))
    return named("user-message", "A message in the user's role, from a person or from dsh itself.", spec)


def _chunk(format: Format) -> Schema:
    kinds = one_of("text", "reasoning", "image", "file", "tool-call")
    cases = {
        "block-start": members({"blockType": kinds}),
        "block-end": members({"block": block(format)}),
        "usage": members({"usage": PRESENT if format.upgrade_wants_exact_rows else usage(format)}),
        "finish": ANY,
        "text-delta reasoning-delta": members({"index": COUNT, "text": STRING}),
        "tool-call-delta": members({"index": COUNT, "id": STRING, "name?": STRING, "argumentsDelta": STRING}),
    }
    return named("chunk", "One piece of a reply, as the provider streamed it.", tagged("type", cases))


def stream_of(chunk: Schema) -> Schema:
    single = {"chunk": exact({"type": ANY, "time": TIME, "chunk": chunk})}
    runs = delta_runs("stream", {"type": ANY, "time0": TIME})
    return named("stream", "The chunks of one reply, in order of arrival.", list_of(tagged("type", single | runs)))


def stream(format: Format) -> Schema:
    return stream_of(_chunk(format))


def usage(format: Format) -> Schema:
    optional = ("totalTokens?", "cacheReadTokens?", "cacheWriteTokens?", "reasoningTokens?")
    spec = dict.fromkeys(("inputTokens", "outputTokens", *optional), COUNT)
    return named("usage", "The tokens that one request used.", record(format)(spec))


def failure(format: Format) -> Schema:
    wait = {"type": "number", "exclusiveMinimum": 0}
    spec = {"message": NAME, "code": NAME, "status?": integer(100, 599)}
    spec |= {"providerRetryAfterMs?": wait, "requestId?": NAME}
    return named("failure", "Why a request or a turn failed.", record(format)(spec))


def _result(format: Format) -> Schema:
    shape = record(format)
    outcome = {"toolCallId": NAME, "isError?": BOOLEAN}
    failed = members({"isError": TRUE})
    if format.wraps_results:
        wrapper = shape({"type": one_of("tool-result"), "content": blocks(format), **outcome})
        body = message(format, one_of("user"), tool_source(format), list_of(wrapper, 1, 1))
        failed = members({"content": list_of(failed)})
    else:
        body = message(format, one_of("tool"), tool_source(format), **outcome)
    error = shape({"name": NAME, "code": NAME})
    data = shape({"turn": COUNT, "step": COUNT, "message": body, "error?": error, "meta?": ANY})
    return data | when({"error": ANY}, members({"message": failed}))


def message_events(format: Format) -> dict[str, Schema]:
    shape = record(format)
    place = {"turn": POSITIVE, "step": POSITIVE}
    streamed = {} if format.has_chunk_rows else {"stream": stream(format)}
    reply = message(format, one_of("assistant"), model_source(format))
    events = {
        "user/message": user_message(format),
        "assistant/message": shape(
            {**place, "message": reply, **streamed, "usage?": usage(format), "interrupted?": TRUE}
        ),
        "tool/result": _result(format),
        "assistant/chunk": loose({**place, "chunk": _chunk(format)}),
        "assistant/attempt": shape({**place, **streamed}),
    }
    if format.has_later_shapes:
        notice = when({"kind": one_of(CARD_NOTICE)}, members({"through?": EVENT_SEQ}))
        events["user/message"] = both(user_message(format), members({"source": notice}))
    if format.reads(V4):
        system = message(format, one_of("system"), loose({"kind": one_of("system-prompt")}))
        events["system/message"] = loose({**place, "message": system})
        tool_changes = {"tool-addition tool-removal": members({"toolName": NAME, "tool": ABSENT})}
        content = list_of(tagged("type", _block_kinds(format) | tool_changes))
        developer = message(format, one_of("developer"), source(format), content)
        events["developer/message"] = loose({**place, "message": developer}) | header_seq_rule()
    elif format.has_system_messages:
        events["system/message"] = v3_system_message(of_dsh=True)
    return events


def header_seq_rule() -> dict[str, Schema]:
    adds = {"type": "array", "contains": loose({"type": one_of("tool-addition")})}
    return when(
        {"message": loose({"content": adds})}, members({"headerSeq": EVENT_SEQ}), members({"headerSeq": ABSENT})
    )


def v3_system_message(*, of_dsh: bool) -> Schema:
    """The one v3 payload that its own reader holds to an exact shape. The upgrade takes only one `of_dsh` itself."""
    plugin = {"plugin": one_of(SYSTEM_PROMPT_PLUGIN)} if of_dsh else {}
    origin = both(loose({"kind": one_of("plugin"), **plugin}), _plugin_source())
    body = message(V2, one_of("system"), origin, list_of(tagged("type", _block_kinds(V2), {})))
    return exact({"turn": POSITIVE, "step": POSITIVE, "message": body})


def early_shapes() -> dict[str, Schema]:
    """The payloads of dsh's first weeks, which later releases rewrite as they read them."""
    flat = {"message": ABSENT, "content": ANY}
    coded = exact({"kind": ANY, "step": COUNT, "failure": loose({"message": STRING, "code": STRING})})
    text = exact({"kind": ANY, "step": COUNT, "message": STRING, "code?": STRING})
    reason = tagged("kind", {"aborted disposed": exact({"kind": ANY}), "error": when({"failure": ANY}, coded, text)})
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
