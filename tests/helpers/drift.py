"""Shapes that the oracle cannot record: early v0, v1 and v2, and rows that only some installations write."""

import copy
import json

from sessiondoctor._migrate import v1_to_v2
from tests.helpers.cases.registry import dispatch, plugin_message
from tests.helpers.logs import Session, body, content, line, message, recorded

_GOAL = {"id": "g", "revision": 1, "objective": "读 all", "phase": "active", "maxGoalRounds": 3}
_STATE = {"goal": _GOAL, "roundsStarted": 0, "createdAt": 1, "updatedAt": 1}


def early():
    s = recorded("full", 0).named("early")
    for event in s.events:
        data = event["data"]
        match event["type"]:
            case "turn/start":
                data["trigger"] = {"kind": "message"}
            case "user/message":
                del data["id"], data["role"]
                data["source"].pop("compactionId", None)
            case "assistant/message":
                reply = data.pop("message")
                data.update(
                    content=reply["content"], provenance={k: v for k, v in reply["source"].items() if k != "kind"}
                )
            case "tool/result":
                result = body(event)
                del data["message"]
                data.update(callId=result["toolCallId"], content=result["content"], isError=result["isError"])
            case "request/header":
                data["header"]["messagePrefix"] = []
            case "llm/retry":
                del data["retryId"]
            case "compaction/start" | "compaction/summary" | "compaction/end":
                del data["compactionId"]
                event["type"] = event["type"].replace("compaction", "compact")
    s.drop(*s.of("llm/retry-started"))
    endings = [{"kind": "aborted"}, {"kind": "disposed"}, {"kind": "error", "step": 1, "message": "no"}]
    for end, reason in zip(s.of("turn/end"), endings, strict=False):
        end["data"]["reason"] = reason
    steering = {"turn": 2, "content": [{"type": "text", "text": "Faster"}], "source": {"kind": "user"}}
    s.insert(s.first("step/end", turn=2), {"type": "steering/message", "data": steering, "surfaceOp": "append"})
    return _pruned(s, s.first("tool/result", turn=5))


def _pruned(s, result):
    shorter, seq = copy.deepcopy(result), result["seq"]
    (body(shorter) if "message" in shorter["data"] else shorter["data"])["content"] = [
        {"type": "text", "text": "(pruned)"}
    ]
    span = dict.fromkeys(("startSeq", "endSeq") if s.version else ("start", "end"), seq)
    record = {"shadowedRange": {"start": seq, "end": seq}, "shadowedSeqs": [seq], "shadowedTokenCount": 9}
    shorter.update(surfaceOp={"op": "replace", **span}, sourceEventSeqs=[seq])
    return s.insert(s.first("turn/end", turn=6), {"type": "compaction/prune", "data": record}, shorter)


def busy(version):
    s = recorded("fork", version).named(f"busy-{version}")
    s.header["agentPreset"] = "ptc" if version else "code"
    root = s.first("tool/call")["data"]["callId"]
    ask = plugin_message(s, "Title?", kind="plugin", plugin="dsh-session-title-llm")["data"] | {"id": "ask"}
    title = {"titleProvider": "t", "route": {"provider": "p", "model": "m"}, "system": "", "maxTokens": 9}
    title |= {"messageSeqs": list(s.first("session/title")["data"]["messageSeqs"]), "messages": [ask]}
    s.insert(
        s.first("tool/result"),
        *(dispatch(s, root, "sub", start=start) for start in (True, False)),
        {"type": "approval/asked", "data": {"id": "a", "toolName": "read"}},
        {"type": "approval/decided", "data": {"id": "a", "outcome": "allowed-once"}},
        {"type": "agent-preset/selected", "data": {"agentPreset": s.header["agentPreset"]}},
    )
    # In v0 this lands among the chunks of a failed attempt.
    s.insert(s.first("llm/retry"), {"type": "session/title-llm-request", "data": title})
    s.insert(s.first("step/end", turn=2), plugin_message(s, "From code", kind="plugin", plugin="tools-code-mode"))
    if version:
        s.insert(s.first("step/end"), {"type": "acme/note", "data": [], "ignorable": True})
        message(s.first("tool/result"))["mine"] = body(s.first("tool/result"))["also"] = 1
        content(s.first("user/message")).append({"type": "chart"})
    else:
        change = {"kind": "goal/change", "version": 1, "operation": "create", **_STATE}
        text = f"<goal_state>{line(_STATE).decode().strip()}</goal_state>"
        goal = plugin_message(s, text, kind="goal", goalId="g", revision=1, round=0, change=change)
        s.insert(s.first("step/end", turn=3), goal | {"data": goal["data"] | {"id": "goal"}})
        header = copy.deepcopy(s.first("request/header"))
        header["data"]["header"].update(system="Another prompt", tools=[])
        s.insert(s.first("assistant/chunk", turn=2), header)
    s.drop(s.first("turn/end", turn=2))  # left open between steps when the next prompt came
    return _pruned(s, s.first("tool/result", turn=5))


def unmarked_fork():
    s = recorded("fork", 0).named("unmarked")
    del s.events[s.index(s.first("session/end-seed")) :]
    return s


def open_mid_stream():
    s = recorded("full", 0).named("open")
    del s.events[s.index(s.first("text-chunks", turn=3)) + 1 :]
    return s


def in_format(version):
    s = recorded("fork", 0).named(f"format-{version}")
    if version == 2:
        events = json.loads(json.dumps(list(v1_to_v2.events(s.header, s.events, ()))))
        s = Session({key: value for key, value in s.header.items() if key != "seedLength"} | {"isSeeded": True}, events)
    s.header["version"] = version
    return s


def sessions():
    return [early(), busy(0), busy(3), unmarked_fork(), open_mid_stream(), in_format(1), in_format(2)]
