"""Adds turns with tool calls to a recorded log, and works out what the model sees of one."""

import copy
import json

from tests.helpers.cases.registry import add_reply, without_stream
from tests.helpers.logs import MESSAGES, body, message


def _step(session, place, name, arguments, output, failed):
    call_id = f"call-{place['turn']}-{place['step']}"
    call = {"name": name, "arguments": json.dumps(arguments)}
    reply, result = (copy.deepcopy(session.first(kind)) for kind in ("assistant/message", "tool/result"))
    message(without_stream(session, reply))["source"].pop("replayState", None)
    message(reply).update(id=f"making-{call_id}", content=[{"type": "tool-call", "id": call_id, **call}])
    message(result).update(id=f"answering-{call_id}", source={"kind": "tool", "callId": call_id})
    body(result).update(toolCallId=call_id, content=[{"type": "text", "text": output}], isError=failed)
    del result["sourceEventSeqs"]
    for event in reply, result:
        event["data"] |= place
    return [reply, {"type": "tool/call", "data": {**place, "callId": call_id, **call}}, result]


def add_steps(session, calls, error=None):
    """A turn with a step for each (name, arguments, output, failed), and then a reply or this error."""
    *_, reply, step_end, turn_end = add_reply(session).events
    turn, rows = turn_end["data"]["turn"], []
    for step, call in enumerate(calls, 1):
        place = {"turn": turn, "step": step}
        rows += [*_step(session, place, *call), {"type": "step/end", "data": place}]
        rows.append({"type": "step/start", "data": {"turn": turn, "step": step + 1}})
    reply["data"]["step"] = step_end["data"]["step"] = len(calls) + 1
    session.insert(reply, *rows)
    if error:
        turn_end["data"]["reason"] = {"kind": "error", "error": {"message": error, "code": "INVALID_REQUEST"}}
        session.drop(reply)
    return session


def view_of(session):
    """The messages that no later one has replaced."""
    view = []
    for event in (event for event in session.events if event.get("type") in MESSAGES):
        span = event.get("surfaceOp")
        if isinstance(span, dict):
            seqs = [seen["seq"] for seen in view]
            first, last = (seqs.index(span[key]) for key in sorted(set(span) - {"op"}, reverse=True))
            view[first : last + 1] = [event]
        else:
            view.append(event)
    return view
