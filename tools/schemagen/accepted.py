"""The least that dsh demands of a payload. A row that falls short of these is refused, not merely unusual.

`audited` adds what only a v4 reader and the upgrade to it look at.
"""

from sessiondoctor._formats.format import V2, V3, V4, Format

from .dsl import (
    ABSENT,
    ANY,
    ARRAY,
    BOOLEAN,
    COUNT,
    NAME,
    OBJECT,
    POSITIVE,
    PRESENT,
    STRING,
    TRUE,
    Schema,
    both,
    exact,
    list_of,
    loose,
    members,
    named,
    one_of,
    tagged,
    when,
)
from .goals import goal_change
from .messages import header_seq_rule, source, stream_of, v3_system_message
from .records import ADAPTER_DEFAULTS, ROUTE, adapter_defaults, catalog_entry, image_offload, shadowed_range

# Resuming replays these into the session's state, and fails on one whose data is null.
_REPLAYED = """
    turn/start step/start tool/call request/context session/title permission/preset approval/policy todo/write
    llm/retry-started command/run plan/mode model/selection sandbox/mode
"""


def _kinds(format: Format) -> Schema:
    """What the v4 checks demand of any list of blocks."""
    if format.reads(V4):
        block, misplaced = ANY, one_of("tool-result", "tool-addition", "tool-removal")
    else:
        block, misplaced = loose({"type": STRING}), one_of("tool-result")
    allowed = list_of(both(block, {"not": loose({"type": misplaced})}))
    return named("allowed-blocks", "Content without the kinds of block that v4 refuses in this place.", allowed)


def _content(format: Format, audited: bool) -> Schema:
    """Resuming measures every block of a message, so each needs the member that holds its size."""
    sized = {
        "text reasoning": members({"text": PRESENT}),
        "tool-call": members({"name": PRESENT, "arguments": PRESENT}),
    }
    measured = named(
        "measurable-blocks",
        "Content in which each block has the members that dsh measures when it resumes.",
        list_of(when({"type": NAME}, tagged("type", sized, {}), PRESENT)),
    )
    return both(measured, _kinds(format)) if audited else measured


def _replayed_records(format: Format) -> dict[str, Schema]:
    shadow = loose({"shadowedRange": shadowed_range(loose)})
    counted = when({"type": one_of("usage")}, members({"usage": PRESENT}), PRESENT)
    return {
        **dict.fromkeys(_REPLAYED.split(), PRESENT),
        "assistant/chunk": loose({"chunk": counted}),
        "llm/retry": loose({"retry": ANY}),
        "command/done": loose({"commandId": ANY}),
        "compaction/summary": shadow,
        "compaction/prune": shadow,
        "goal/change": goal_change(),
        **({"agent/inbox/spliced": OBJECT, "session/end-seed": OBJECT} if format.reads(V2) else {}),
        **({"subagent/catalog": catalog_entry(format)} if format.reads(V3) else {}),
    }


def _messages(format: Format, audited: bool) -> dict[str, Schema]:
    content = _content(format, audited)
    origin = source(format) if audited else loose({"kind": NAME})

    def message(role, origin, content=content, **more):
        return loose({"id": NAME, "role": one_of(role), "source": origin, "content": content, **more})

    settled = {} if format.has_chunk_rows else {"turn": COUNT, "step": COUNT, "stream": ARRAY}
    tool = loose({"kind": one_of("tool"), "callId": NAME})
    outcome = {"toolCallId": NAME, **({"isError?": BOOLEAN} if audited else {})}
    failed = members({"isError": TRUE})
    if format.wraps_results:
        wrapper = loose({"type": one_of("tool-result"), "content": content, **outcome})
        result = message("user", tool, list_of(wrapper, 1, 1))
        failed = members({"content": list_of(failed)})
    else:
        result = message("tool", tool, **outcome)
    blocks = both(content, list_of(OBJECT)) if audited else content
    reply = message("assistant", loose({"kind": one_of("model"), **ROUTE}), blocks)
    entries = list_of(when({"type": one_of("chunk")}, members({"chunk": PRESENT}), PRESENT))
    events = {
        "user/message": message("user", origin),
        "assistant/message": loose({"message": reply, **settled, "usage?": PRESENT}),
        "assistant/attempt": loose(settled | {"stream": entries}),
        "tool/result": loose({"message": result})
        | (when({"error": ANY}, members({"message": failed})) if format.reads(V3) else {}),
        "system/message": v3_system_message(of_dsh=audited),
    }
    if format.reads(V4):
        place = {"turn": POSITIVE, "step": POSITIVE}
        system = message(
            "system", loose({"kind": one_of("system-prompt")}), both(content, list_of(loose({"type": NAME})))
        )
        events["system/message"] = loose({**place, "message": system})
        change = when({"type": one_of("tool-addition", "tool-removal")}, members({"toolName": NAME, "tool": ABSENT}))
        developer = message("developer", origin, both(_content(format, audited=False), list_of(change)))
        events["developer/message"] = loose({**place, "message": developer}) | header_seq_rule()
    return events


def _audited_records(format: Format) -> dict[str, Schema]:
    # The upgrade converts this content, so it must be there. A v4 reader checks it only if it is a list.
    output = when_array(_kinds(format)) if format.reads(V4) else _kinds(format)
    optional = "?" if format.reads(V4) else ""
    carried = named(
        "carried-message",
        "A message inside an event that the model does not see.",
        loose({"source": source(format), "role?": {"not": one_of("developer")}, "content" + optional: output}),
    )
    nested = {"rootCallId": NAME, "parentCallId": NAME, "subCallId": NAME}
    span = {"shadowedRange": shadowed_range(loose), "shadowedSeqs": ARRAY}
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
        "team/message/queued": members({"message?": members({"content" + optional: output})}),
        "session-log-deepseek/delivery-accepted": loose({"sessionFormatVersion?": COUNT}),
        **dict.fromkeys(("compaction/end", "request/context", "tool/call"), OBJECT),
        **dict.fromkeys(("turn/start", "turn/end", "step/start", "step/end"), OBJECT),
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
    return stream_of(chunk)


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
        "turn/start": both(PRESENT, members({"trigger": ABSENT})),
        "turn/end": when({}, exact({"turn": POSITIVE, "reason": tagged("kind", endings, {})})),
    }


def accepted_events(format: Format, *, audited: bool) -> dict[str, Schema]:
    request = {"config": loose({**ROUTE, "reasoningEffort?": NAME}), "adapterDefaults?": adapter_defaults(format)}
    request |= {"system?": PRESENT, "tools?": PRESENT}
    stamp: dict[str, Schema] = {"reason?": {"not": one_of("fallback")}}
    if format.reads(V3):
        tool = members({"deferLoading?": TRUE if format.reads(V4) else ABSENT}) if audited else ANY
        request |= {"system?": ABSENT, "tools?": both(PRESENT, when_array(list_of(tool, 1)))}
        stamp = {"reason": one_of("initial", "resume", "change", "series"), "startsSeries?": TRUE}
    return {
        **_replayed_records(format),
        "request/header": loose({"header": loose(request) | ADAPTER_DEFAULTS, **stamp}),
        **_messages(format, audited),
        **(_audited_records(format) if audited else {}),
        **(_early_turns() if format.has_early_shapes else {}),
    }
