"""A sound session with a row of every type that its format has."""

import copy
import json

from tests.helpers.cases.registry import add_reply, dispatch, queued, replacing
from tests.helpers.logs import body, line, recorded

_ROUTE = {"provider": "deepseek-official", "model": "deepseek-flash"}
_TEXT = [{"type": "text", "text": "Words"}]
_TURN = 7


def _of_agents():
    team = {"version": 2, "teamId": "team"}
    member = {"id": "m", "name": "Ada", "description": "Reads", "provider": "spawn", "context": "fresh"}
    task = {"id": "task-1", "revision": 1, "subject": "Read", "description": "All", "status": "pending"}
    mail = {"id": "mail", "senderId": "team", "senderName": "lead", "targetId": "m", "content": _TEXT}
    agent = {"runId": "run", "seq": 1}
    return {
        "subagent/descriptor": {"version": 3, "mode": "continuable", "provider": "spawn", "label": "Job"},
        "subagent/catalog": {"version": 0, "childId": "c", "childCreatedAt": 1, "mode": "continuable", "label": "Job"},
        "subagent/model-selection-policy": {"allowedModels": [_ROUTE]},
        "team/member": {**team, "member": member | {"phase": "provisioning"}},
        "team/task": {**team, "task": task | {"blockedBy": [], "writeScopes": ["src"]}},
        "team/message/queued": {**team, "message": mail},
        "team/message/delivered": {**team, "messageId": "mail", "targetId": "m"},
        "tool-workflow/run-start": {"runId": "run", "name": "Review"},
        "tool-workflow/agent-start": {**agent, "label": "Job", "childId": "c", "phase": "one"},
        "tool-workflow/agent-end": {**agent, "outcome": "completed"},
        "tool-workflow/run-end": {"runId": "run", "stopReason": "completed"},
    }


def _of_settings(session):
    goal = {"id": "goal", "revision": 1, "objective": "Finish", "phase": "active", "maxGoalRounds": 3}
    stamps = {"roundsStarted": 0, "createdAt": 1, "updatedAt": 1}
    reminder = {"id": "schedule-1", "kind": "at", "prompt": "Look", "scheduledAt": "2031-01-01T00:00:00.000Z"}
    return {
        "agent-preset/selected": {"agentPreset": "standard"},
        "plan/mode": {"active": False},
        "model/selection": {**_ROUTE, "reasoningEffort": "high"},
        "working-directory/change": {"cwd": session.header["cwd"]},
        "goal/change": {"kind": "goal/change", "version": 1, "operation": "create", "goal": goal, **stamps},
        "schedule/change": {"version": 1, "operation": "create", "schedule": reminder},
    }


def _of_records(session):
    hook, prompt = {"turn": _TURN, "point": "Stop", "handlerId": "hook"}, session.first("user/message")
    rated = {"messageId": "reply", "rating": "positive", "version": "1", "createdAt": 1, "updatedAt": 1}
    search = {"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": _TEXT}]}
    search["tools"] = [{"type": "web_search_20250305", "name": "web_search", "max_uses": 1}]
    titling = {"titleProvider": "llm", "route": _ROUTE, "system": "Name it", "maxTokens": 9}
    job = {"jobId": "job", "owner": "me", "kind": "bash", "label": "Build", "startedAt": 1}
    delivery = {"sessionId": session.id, "throughSeq": 3, "sessionFormatVersion": session.version}
    return {
        "approval/asked": {"id": "ask", "toolName": "bash", "callId": "call", "reason": "Why"},
        "approval/decided": {"id": "ask", "outcome": "rejected"},
        "hook/invoked": {**hook, "dialect": "codex", "matcher": "*"},
        "hook/result": {**hook, "decision": "pass", "durationMs": 1, "exitCode": 0},
        "feedback/record": {"text": "Good"},
        "feedback/message-put": {"sessionId": session.id, "item": rated},
        "feedback/message-delete": {"sessionId": session.id, "messageId": "reply"},
        "web/deepseek-search-llm-request": {"endpoint": "search", "apiVersion": "1", "body": search},
        "session/title-llm-request": {**titling, "messageSeqs": [prompt["seq"]], "messages": [_title_prompt(session)]},
        "deliverables/presented": {"turn": _TURN, "callId": "call", "files": [{"path": "notes.txt"}]},
        "workspace/changes": {"turn": _TURN},
        "job/registered": job,
        "job/settled": {**job, "finishedAt": 2, "status": "completed"},
        "session-log-deepseek/delivery-accepted": delivery,
    }


def _title_prompt(session):
    source = (
        {"kind": "dsh-session-title-llm"}
        if session.version == 4
        else {"kind": "plugin", "plugin": "dsh-session-title-llm"}
    )
    return {"id": "titling", "role": "user", "content": _TEXT, "source": source}


def _about_earlier_rows(session):
    """An image is offloaded, and a result pruned."""
    with_image, result = session.of("tool/result")[-1], session.first("tool/result", turn=4)
    pruned, span = copy.deepcopy(result), {"start": result["seq"], "end": result["seq"]}
    body(pruned)["content"] = _TEXT
    prune = {"shadowedRange": span, "shadowedSeqs": [result["seq"]], "shadowedTokenCount": 9}
    rows = [{"type": "compaction/prune", "data": prune}, replacing(session, pruned, result)]
    offload = {"type": "image/offload", "data": {"targets": [{"seq": with_image["seq"], "imageIndexes": [0]}]}}
    return [*rows, offload]


def with_every_type(version, types):
    """With those of `types` that the recording lacks, all in the one step of its last turn."""
    session = add_reply(recorded("full", version).until(6))
    place = {"turn": _TURN, "step": 1}
    notice = {"id": "notice", "role": "developer", "source": {"kind": "tool-registry"}, "content": _TEXT}
    payloads = _of_agents() | _of_settings(session) | _of_records(session)
    rows = [
        *({"type": kind, "data": data} for kind, data in payloads.items()),
        {"type": "developer/message", "data": {**place, "message": notice}, "surfaceOp": "append"},
        *_about_earlier_rows(session),
        *(dispatch(session, "call", "call:1", start=start) for start in (True, False)),
    ]
    session.insert(
        session.of("assistant/message")[-1], *(json.loads(line(row)) for row in rows if row["type"] in types)
    )
    return session.insert(None, {"type": "session/end-seed", "data": {}}, queued("Later"))
