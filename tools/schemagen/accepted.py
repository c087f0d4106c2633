"""The least that dsh demands of a payload. A row that falls short of these is refused, not merely unusual.

`audited` adds what only a v4 reader and the upgrade to it look at.
"""

from .dsl import (
    ABSENT,
    ANY,
    ARRAY,
    BOOLEAN,
    COUNT,
    INTEGER,
    NAME,
    OBJECT,
    POSITIVE,
    STRING,
    TRUE,
    Schema,
    both,
    exact,
    list_of,
    loose,
    members,
    one_of,
    tagged,
    when,
)
from .envelope import delta_runs
from .messages import header_seq_rule, source, v3_system_message
from .records import ADAPTER_DEFAULTS, ROUTE, adapter_defaults, catalog_entry, goal_change, image_offload


def _content(version: int, audited: bool) -> Schema:
    """Resuming measures every block, so each needs the member that holds its size."""
    sized = tagged(
        "type",
        {
            "text reasoning": members({"text": STRING}),
            "tool-call": members({"name": STRING, "arguments": STRING}),
        },
        {},
    )
    if not audited:
        return list_of(when({"type": NAME}, sized, {"not": {"type": "null"}}))
    retired = one_of("tool-result", "tool-addition", "tool-removal") if version == 4 else one_of("tool-result")
    typed = loose({"type": STRING}) if version == 3 else {"not": {"type": "null"}}
    return list_of(both(typed, when({"type": NAME}, sized), {"not": loose({"type": retired})}))


def _messages(version: int, audited: bool) -> dict[str, Schema]:
    content = _content(version, audited)
    origin = source(version) if audited else loose({"kind": NAME})

    def message(role, origin, content=content, **more):
        return loose({"id": NAME, "role": one_of(role), "source": origin, "content": content, **more})

    settled = {"turn": COUNT, "step": COUNT, "stream": ARRAY} if version >= 2 else {}
    tool = loose({"kind": one_of("tool"), "callId": NAME})
    outcome = {"toolCallId": NAME, **({"isError?": BOOLEAN} if audited else {})}
    failed = members({"isError": TRUE})
    if version == 4:
        result = message("tool", tool, **outcome)
    else:
        wrapper = loose({"type": one_of("tool-result"), "content": content, **outcome})
        result = message("user", tool, list_of(wrapper, 1, 1))
        failed = members({"content": list_of(failed)})
    reply = message("assistant", loose({"kind": one_of("model"), **ROUTE}))
    events = {
        "user/message": message("user", origin),
        "assistant/message": loose({"message": reply, **settled}),
        "assistant/attempt": loose(settled),
        "tool/result": loose({"message": result})
        | (when({"error": ANY}, members({"message": failed})) if version >= 3 else {}),
        "system/message": v3_system_message(),
    }
    if version == 4:
        place = {"turn": POSITIVE, "step": POSITIVE}
        system = message(
            "system", loose({"kind": one_of("system-prompt")}), both(content, list_of(loose({"type": NAME})))
        )
        events["system/message"] = loose({**place, "message": system})
        change = when({"type": one_of("tool-addition", "tool-removal")}, members({"toolName": NAME, "tool": ABSENT}))
        developer = message("developer", origin, list_of(change))
        events["developer/message"] = loose({**place, "message": developer}) | header_seq_rule()
    return events


def _audited_records(version: int) -> dict[str, Schema]:
    content = _content(version, audited=True)
    held = {"content": content} if version == 3 else {"content?": when_array(content)}
    carried = loose({"source": source(version), "role?": {"not": one_of("developer")}, **held})
    nested = {"rootCallId": NAME, "parentCallId": NAME, "subCallId": NAME}
    output = content if version == 3 else when_array(content)
    optional = "" if version == 3 else "?"
    span = {"shadowedRange": loose({"start": COUNT, "end": COUNT}), "shadowedSeqs": ARRAY}
    retry = loose({"retryId": NAME, "retry": COUNT})
    return {
        "agent/inbox/spliced": loose({"inserted": list_of(carried)}),
        "session/title": loose({"messageSeqs": ARRAY, "source": OBJECT}),
        "session/title-llm-request": loose({"messageSeqs": ARRAY, "messages": list_of(carried)}),
        "tool/ptc-dispatch-start": loose(nested),
        "tool/ptc-dispatch": loose({**nested, "content" + optional: output}),
        "llm/retry": retry,
        "llm/retry-started": retry,
        "command/run": loose({"commandId": NAME}),
        "command/done": loose({"commandId": NAME}),
        "compaction/start": loose({"compactionId": NAME}),
        "compaction/summary": loose({**span, "summary" + optional: output, "rawOutput?": output}),
        "compaction/prune": loose(span),
        "image/offload": image_offload(),
        "subagent/catalog": catalog_entry(),
        "session-log-deepseek/delivery-accepted": loose({"sessionFormatVersion?": COUNT}),
        **dict.fromkeys(("compaction/end", "request/context", "tool/call"), OBJECT),
    }


def publishable_stream() -> Schema:
    """What dsh demands of a stream before it writes a converted log."""
    kind = both(STRING, {"not": one_of("tool-result")})
    chunk = tagged(
        "type",
        {
            "block-start": members({"blockType": kind}),
            "block-end": members({"block": loose({"type": kind})}),
            "usage finish text-delta reasoning-delta tool-call-delta": ANY,
        },
    )
    records = {"chunk": exact({"type": ANY, "time": INTEGER, "chunk": chunk})}
    return list_of(tagged("type", records | delta_runs({"type": ANY, "time0": INTEGER})))


def when_array(schema: Schema) -> Schema:
    return {"if": ARRAY, "then": schema}


def _early_turns() -> dict[str, Schema]:
    """A v0 reader rewrites the early turn shapes, and refuses whatever is neither early nor current."""
    endings = {
        "completed blocked max-tokens interrupted": exact({"kind": ANY}),
        "aborted": members({"reason": ANY}),
        "error": members({"error": ANY}),
        "disposed": ABSENT,
    }
    return {
        "turn/start": loose({"trigger": ABSENT}),
        "turn/end": exact({"turn": POSITIVE, "reason": tagged("kind", endings, {})}),
    }


def accepted_events(version: int, *, audited: bool) -> dict[str, Schema]:
    request = {"config": loose({**ROUTE, "reasoningEffort?": NAME}), "adapterDefaults?": adapter_defaults(version)}
    stamp: dict[str, Schema] = {"reason?": {"not": one_of("fallback")}}
    if version >= 3:
        tool = members({"deferLoading?": version == 4 and TRUE}) if audited else ANY
        request |= {"system": ABSENT, "tools?": when_array(list_of(tool, 1))}
        stamp = {"reason": one_of("initial", "resume", "change", "series"), "startsSeries?": TRUE}
    return {
        **dict.fromkeys(("turn/start", "turn/end", "step/start", "step/end", "session/end-seed"), OBJECT),
        "request/header": loose({"header": loose(request) | ADAPTER_DEFAULTS, **stamp}),
        "goal/change": goal_change(),
        **_messages(version, audited),
        **(_audited_records(version) if audited else {}),
        **(_early_turns() if version == 0 else {}),
    }
