"""The payloads of every event that is not a message, as dsh writes them."""

from sessiondoctor._formats.format import V1, V3, V4, Format
from sessiondoctor._formats.newer import NAMED_CATALOG_VERSION

from .dsl import (
    ABSENT,
    ANY,
    BOOLEAN,
    COUNT,
    EVENT_SEQ,
    INTEGER,
    NAME,
    NUMBER,
    OBJECT,
    POSITIVE,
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
from .goals import goal_change
from .messages import blocks, failure, message, record, source, usage, user_message

PLACE = {"turn": COUNT, "step": COUNT}
ROUTE = {"provider": NAME, "model": NAME}
SEQS = list_of(EVENT_SEQ)
INSTANT = named(
    "instant",
    "A date and time in UTC, to the millisecond.",
    {"type": "string", "pattern": r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$"},
)
ADAPTER_DEFAULTS = both(
    *(
        when({"adapterDefaults": loose({key: ANY})}, members({"config": members({key: ANY})}))
        for key in ("reasoningEffort", "maxTokens")
    )
)


def adapter_defaults(format: Format) -> Schema:
    spec = exact({"reasoningEffort?": TRUE, "maxTokens?": TRUE}) | ({"minProperties": 1} if format.reads(V3) else {})
    return named("adapter-defaults", "Which members of a request's config were left to the adapter to choose.", spec)


def shadowed_range(shape) -> Schema:
    spec = shape({"start": EVENT_SEQ, "end": EVENT_SEQ})
    return named("shadowed-range", "The first and the last message that a compaction takes out of view.", spec)


def catalog_entry(format: Format) -> Schema:
    modes = {0: ("one-shot", "continuable"), 1: ("one-shot", "continuable", "unknown"), 2: ("external",)}
    later = []
    if format.has_later_shapes:
        modes[NAMED_CATALOG_VERSION] = ("continuable", "external")
        later.append(when({"version": one_of(NAMED_CATALOG_VERSION)}, members({"name": STRING})))
    return both(
        loose({"version": one_of(*modes), "childId": STRING, "childCreatedAt": COUNT, "label?": STRING}),
        *(when({"version": one_of(number)}, members({"mode": one_of(*names)})) for number, names in modes.items()),
        when({"mode": one_of("continuable")}, members({"label": ANY})),
        *later,
    )


def image_offload() -> Schema:
    return exact({"targets": list_of(exact({"seq": EVENT_SEQ, "imageIndexes": list_of(COUNT, 1)}), 1)})


def _turns(format: Format) -> dict[str, Schema]:
    shape = record(format)
    bare = shape({"kind": ANY})
    cause = tagged("kind", {"user parent disposed legacy": bare, "hook": shape({"kind": ANY, "reason": STRING})})
    endings = {
        "completed blocked max-tokens interrupted": bare,
        "aborted": shape({"kind": ANY, "reason": cause}),
        "error": shape({"kind": ANY, "error": failure(format)}),
    }
    config = {**ROUTE, "reasoningEffort?": NAME, "temperature?": NUMBER, "maxTokens?": POSITIVE}
    tool = {"name": NAME, "description": STRING, "parameters": OBJECT}
    tool["deferLoading?"] = TRUE if format.reads(V4) else ABSENT
    request = (
        shape(
            {
                "config": shape({**config, "stop?": list_of(STRING)}),
                "adapterDefaults?": adapter_defaults(format),
                "system?": ABSENT if format.has_system_messages else STRING,
                "tools?": list_of(shape(tool), 1 if format.reads(V3) else 0),
            }
        )
        | ADAPTER_DEFAULTS
    )
    attempt = {"retryId": NAME, **PLACE, "retry": POSITIVE}
    delay = {"type": "number", "minimum": 0, "maximum": 2**31 - 1}
    retry = {**attempt, "provider": NAME, "mode": ANY, "policyKey": NAME, "delayMs": delay, "failure": failure(format)}
    splice = {"target": one_of("next-turn", "next-step"), "start": COUNT, "inserted": list_of(user_message(format))}
    return {
        "turn/start": shape({"turn": COUNT}),
        "turn/end": shape({"turn": COUNT, "reason": tagged("kind", endings, {})}),
        "step/start": shape(PLACE),
        "step/end": shape(PLACE),
        "request/header": shape(
            {"header": request, "reason": one_of("initial", "resume", "change", "series"), "startsSeries?": TRUE}
        ),
        "request/context": shape({**ROUTE, "contextWindow?": POSITIVE}),
        "llm/retry": tagged("mode", {"normal": shape({**retry, "maxRetries": POSITIVE}), "always": shape(retry)}),
        "llm/retry-started": shape(attempt),
        "agent/inbox/spliced": shape({**splice, "removedCount?": COUNT, "outcome?": one_of("canceled")}),
    }


def _tools(format: Format) -> dict[str, Schema]:
    shape = record(format)
    nested = {"rootCallId": NAME, "parentCallId": NAME, "subCallId": NAME, "name": NAME, "arguments": ANY}
    dispatch = "tool/code-dispatch" if format.has_code_preset else "tool/ptc-dispatch"
    hook = {"turn": COUNT, "point": NAME, "handlerId": NAME}
    verdict = {"decision": NAME, "durationMs": {"type": "number", "minimum": 0}}
    todo = shape({"content": STRING, "status": one_of("pending", "in_progress", "completed")})
    query = shape({"role": one_of("user"), "content": list_of(shape({"type": one_of("text"), "text": STRING}), 1, 1)})
    search = shape({"type": one_of("web_search_20250305"), "name": one_of("web_search"), "max_uses": POSITIVE})
    body = {"model": NAME, "max_tokens": POSITIVE, "messages": list_of(query, 1, 1), "tools": list_of(search, 1, 1)}
    job = {"jobId": NAME, "owner": STRING, "kind": STRING, "label": STRING, "startedAt": TIME}
    agent = {"runId": NAME, "seq": marked("counter", POSITIVE)}
    answers = one_of("allowed-once", "rejected", "cancelled", "unavailable")
    return {
        "tool/call": shape({**PLACE, "callId": NAME, "name": NAME, "arguments": STRING}),
        dispatch + "-start": shape(nested),
        dispatch: shape({**nested, "isError": BOOLEAN, "content": blocks(format)}),
        "approval/asked": shape({"id": NAME, "toolName": NAME, "callId?": NAME, "reason?": STRING}),
        "approval/decided": shape({"id": NAME, "outcome": answers}),
        "hook/invoked": shape({**hook, "dialect": one_of("claude-code", "codex"), "matcher?": STRING}),
        "hook/result": shape({**hook, **verdict, "exitCode?": INTEGER, "stderrSummary?": STRING}),
        "todo/write": shape({"todos": list_of(todo)}),
        "web/deepseek-search-llm-request": shape({"endpoint": NAME, "apiVersion": NAME, "body": shape(body)}),
        "tool-workflow/run-start": shape({"runId": NAME, "name": NAME}),
        "tool-workflow/run-end": shape({"runId": NAME, "stopReason": one_of("completed", "cancelled", "error")}),
        "tool-workflow/agent-start": shape({**agent, "label": STRING, "childId": NAME, "phase?": STRING}),
        "tool-workflow/agent-end": shape({**agent, "outcome": one_of("completed", "failed", "cancelled")}),
        "deliverables/presented": loose({"turn": COUNT, "callId": NAME, "files": list_of(loose({"path": STRING}))}),
        "workspace/changes": loose({"turn": COUNT}),
        "job/registered": loose(job),
        "job/settled": loose({**job, "finishedAt": TIME, "status": NAME}),
    }


def _history(format: Format) -> dict[str, Schema]:
    shape = record(format)
    owner = {"compactionId": NAME, "sourceCommandId?": NAME}
    shadow = {"shadowedRange": shadowed_range(shape), "shadowedSeqs": SEQS, "shadowedTokenCount": COUNT}
    made_by = {
        **ROUTE,
        "maxTokens?": COUNT,
        "usage?": usage(format),
        "rawOutput?": blocks(format),
        "llmStreamCall?": TRUE,
    }
    summary = shape({**owner, "summary": blocks(format), **shadow, **made_by})
    titlers = {"provider": shape({"kind": ANY, "provider": NAME, "model?": shape(ROUTE)})}
    titler = tagged("kind", {"fallback user": shape({"kind": ANY}), **titlers})
    prompts = list_of(message(format, one_of("system", "user", "assistant"), source(format)))
    title_request = {"titleProvider": NAME, "route": shape(ROUTE), "system": STRING, "maxTokens": POSITIVE}
    delivery = {"sessionId": NAME, "throughSeq": EVENT_SEQ}
    if format.reads(V1):
        delivery["sessionFormatVersion?"] = COUNT
    command = {"commandId": NAME, "name": NAME, "args?": STRING, "source": shape({"kind": one_of("user")})}
    done = {"commandId": NAME, "kind": one_of("success", "error"), "text?": STRING, "sourceEventSeq?": EVENT_SEQ}
    rated = {"messageId": STRING, "rating": one_of("positive", "negative"), "version": STRING, "note?": STRING}
    rating = shape({**rated, "createdAt": COUNT, "updatedAt": COUNT})
    return {
        "compaction/start": shape({**owner, "turn": nullable(COUNT)}),
        "compaction/end": shape({**owner, "turn": nullable(COUNT), "error?": STRING}),
        "compaction/summary": summary | {"dependentRequired": {"llmStreamCall": ["rawOutput"]}},
        "compaction/prune": shape(shadow),
        "image/offload": image_offload(),
        "session/title": shape({"title": NAME, "messageSeqs": SEQS, "source": titler}),
        "session/title-llm-request": shape({**title_request, "messageSeqs": SEQS, "messages": prompts}),
        "session/end-seed": shape({} if format.has_seed_length else {"inherited?": TRUE}),
        "session-log-deepseek/delivery-accepted": shape(delivery),
        "command/run": shape(command),
        "command/done": shape(done),
        "feedback/record": shape({"text?": NAME, "category?": STRING} if format.reads(V3) else {"text": NAME}),
        "feedback/message-put": shape({"sessionId": STRING, "item": rating}),
        "feedback/message-delete": shape({"sessionId": STRING, "messageId": STRING}),
    }


def _settings(format: Format) -> dict[str, Schema]:
    shape = record(format)
    delegated = {"source?": one_of("delegation")}
    entry = {"id": NAME, "kind": ANY, "prompt": NAME, "scheduledAt": INSTANT}
    schedule = tagged(
        "kind",
        {
            "at": shape(entry),
            "after": shape({**entry, "afterSeconds": POSITIVE}),
            "every": shape({**entry, "everySeconds": integer(300)}),
        },
    )
    stamp = {"version": one_of(1), "operation": ANY}
    return {
        "agent-preset/selected": shape({"agentPreset": STRING}),
        "approval/policy": shape({"policy": one_of("ask", "never"), **delegated}),
        "sandbox/mode": shape({"mode": one_of("read-only", "workspace-write", "danger-full-access"), **delegated}),
        "permission/preset": shape({"preset": NAME}),
        "plan/mode": shape({"active": BOOLEAN}),
        "model/selection": shape({**ROUTE, "reasoningEffort?": NAME}),
        "working-directory/change": loose({"cwd": NAME}),
        "goal/change": goal_change(),
        "schedule/change": tagged(
            "operation",
            {
                "create": shape({**stamp, "schedule": schedule}),
                "delete": shape({**stamp, "id": NAME}),
                "dispatch": shape({**stamp, "id": NAME, "acceptedAt?": INSTANT}),
            },
        ),
    }


def _agents(format: Format) -> dict[str, Schema]:
    shape = record(format)
    stamp = {"version": COUNT if format.reads(V3) else one_of(3), "mode": ANY, "provider": NAME}
    tool_filter = shape({"allow?": list_of(NAME), "deny?": list_of(NAME)}) | {"minProperties": 1}
    setup = dict.fromkeys(("agentProvider?", "agentModel?", "agentReasoningEffort?", "persona?"), NAME)
    paired = {"dependentRequired": {"agentProvider": ["agentModel"], "agentModel": ["agentProvider"]}}
    descriptor = tagged(
        "mode",
        {
            "one-shot": shape({**stamp, "label?": STRING}),
            "continuable": shape({**stamp, "label": NAME, **setup, "toolFilter?": tool_filter}) | paired,
        },
    )
    team = {"version": POSITIVE if format.reads(V3) else one_of(1), "teamId": NAME}
    member = {"id": NAME, "name": STRING, "description": STRING, "provider": STRING, "error?": STRING}
    member |= {"context": one_of("fresh", "fork"), "phase": one_of("provisioning", "active", "failed")}
    task = {"id": NAME, "revision": POSITIVE, "subject": STRING, "description": STRING, "ownerId?": NAME}
    task |= {"status": one_of("pending", "in_progress", "completed", "deleted")}
    task |= {"blockedBy": list_of(NAME), "writeScopes": list_of(STRING)}
    mail = {"id": NAME, "senderId": NAME, "senderName": STRING, "targetId": NAME, "content": blocks(format)}
    mail["delivery?" if format.reads(V3) else "delivery"] = one_of("quiet", "wakeup")
    return {
        "subagent/descriptor": descriptor,
        "subagent/catalog": catalog_entry(format),
        "subagent/model-selection-policy": shape({"allowedModels": list_of(shape(ROUTE), 1) | {"uniqueItems": True}}),
        "team/member": shape({**team, "member": shape(member)}),
        "team/task": shape({**team, "task": shape(task)}),
        "team/message/queued": shape({**team, "message": shape(mail)}),
        "team/message/delivered": shape({**team, "messageId": NAME, "targetId": NAME}),
    }


def _after_0_2_1() -> dict[str, Schema]:
    return {
        "action-cards/decision": loose({"cardId": NAME, "action": NAME, "phase": NAME, "data?": OBJECT}),
        "agent/retry": loose({**PLACE, "inputId": NAME, "source": OBJECT}),
        "subagent-name/bound": loose({"version": one_of(1), "childId": NAME, "name": NAME}),
        "team/mode": loose({"enabled": BOOLEAN}),
        "workspace-root/change": loose({"cwd": NAME}),
    }


def record_events(format: Format) -> dict[str, Schema]:
    return _turns(format) | _tools(format) | _history(format) | _settings(format) | _agents(format) | _after_0_2_1()
