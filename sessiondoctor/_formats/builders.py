"""The rows that repairs add, in each format's shape. The editor supplies `seq` and `time`."""

from typing import Any

from sessiondoctor._codec.jsjson import dumps, well_formed
from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats.format import Format
from sessiondoctor._formats.messages import SYSTEM_PROMPT_PLUGIN, texts_in, with_own_kind
from sessiondoctor._formats.vocabulary import INBOX

# These two texts are constants of the format: dsh compares them byte for byte.
OUTCOME_UNKNOWN_TEXT = (
    "The tool call was interrupted after it was recorded, but no result was durably recorded. Its outcome is unknown. "
    "Decide whether to retry from the tool semantics: retry only if the operation is read-only or idempotent; if it "
    "may have side effects, first verify external state or ask the user. Do not retry blindly."
)
NOT_STARTED_TEXT = (
    "The tool call was interrupted before the Harness recorded it as started. Retry it if it is still needed."
)
NOT_STARTED = {"name": "ToolNotStartedError", "code": "TOOL_NOT_STARTED"}
OUTCOME_UNKNOWN = {"name": "ToolOutcomeUnknownError", "code": "TOOL_OUTCOME_UNKNOWN"}
INTERRUPTED_ID = "interrupted-tool-result-"
FORKED_ID = "forked-tool-result-"
MINTED_ID = "sessiondoctor-"
REJECTION_ID = MINTED_ID + "rejected-"  # of a note that stands for what a provider rejected
FINAL_REJECTION_ID = REJECTION_ID + "again-"  # of the note of the last attempt
RAW_ARGUMENTS = "raw_arguments"  # the one member of arguments that were not JSON, once they are wrapped
RESCUED_ID = "rescued-"  # of a message that is retold in a new session
HANDOVER_ID = RESCUED_ID + "handover-"
SUMMARY_ID = RESCUED_ID + "summary-"
SET_ASIDE = "plugin:sessiondoctor/set-aside"  # the type of a row that holds another, out of effect


def digest(*parts: Any) -> str:
    """Ids come from the log itself, so that the same log is always repaired to the same bytes."""
    import hashlib

    return hashlib.sha256(dumps(parts)).hexdigest()[:24]


def minted_id(*parts: Any) -> str:
    return MINTED_ID + digest(*parts)


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def as_text_block(block: Any) -> Json:
    """What a block that dsh cannot take says, or else the whole of it, as text."""
    text = block if isinstance(block, str) else "".join(texts_in([block])) or dumps(block).decode()
    return text_block(well_formed(text))


def message_event(kind: str, data: Json) -> Json:
    return {"type": kind, "data": data, "surfaceOp": "append"}


def plugin_source(log_format: Format, plugin: str, role: str = "user") -> Json:
    source = {"kind": "plugin", "plugin": plugin}
    return source if log_format.has_plugin_source_kind else with_own_kind(source, role)


def result_members(log_format: Format, body: Json) -> Json:
    """The role and the content of a result's message. `body` has `toolCallId`, `content` and `isError`."""
    if log_format.wraps_results:
        return {"role": "user", "content": [{"type": "tool-result", **body}]}
    return {"role": "tool", **body}


def interrupted_result(log_format: Format, turn_and_step: Json, call_id: str, call_seq: int | None, seq: int) -> Json:
    started = call_seq is not None
    text = OUTCOME_UNKNOWN_TEXT if started else NOT_STARTED_TEXT
    body = {"toolCallId": call_id, "isError": True, "content": [text_block(text)]}
    message = {"id": f"{INTERRUPTED_ID}{call_id}-{seq}", "source": {"kind": "tool", "callId": call_id}}
    message |= result_members(log_format, body)
    error = dict(OUTCOME_UNKNOWN if started else NOT_STARTED)
    event = message_event("tool/result", {**turn_and_step, "message": message, "error": error})
    return event | {"sourceEventSeqs": [call_seq]} if started else event


def system_message(log_format: Format, turn_and_step: Json, message_id: str, prompt: str = "") -> Json:
    source = plugin_source(log_format, SYSTEM_PROMPT_PLUGIN, "system")
    message = {"id": message_id, "role": "system", "source": source, "content": [text_block(prompt)] if prompt else []}
    return message_event("system/message", {**turn_and_step, "message": message})


def reply(log_format: Format, turn_and_step: Json, message_id: str, route: Json, content: list[Json]) -> Json:
    message = {"id": message_id, "role": "assistant", "content": content, "source": {"kind": "model", **route}}
    event = message_event("assistant/message", {**turn_and_step, "message": message})
    detach_stream(event, log_format)
    return event


def detach_stream(event: Json, log_format: Format) -> None:
    """dsh compares a reply with its stream unless that is empty. Up to v1 the chunks stay, as a failed attempt."""
    if log_format.has_chunk_rows:
        event["sourceEventSeqs"] = []
    else:
        event["data"]["stream"] = []


def attempt_from(reply_data: Json) -> Json:
    """Keeps a reply's stream as an earlier attempt. The reply keeps the usage, which would otherwise count twice."""
    stream = [entry for entry in reply_data["stream"] if dig(entry, "chunk", "type") != "usage"]
    turn_and_step = {key: reply_data[key] for key in ("turn", "step")}
    return {"type": "assistant/attempt", "data": {**turn_and_step, "stream": stream}}


def boundary(kind: str, turn: int, step: int | None = None) -> Json:
    data: Json = {"turn": turn} if step is None else {"turn": turn, "step": step}
    if kind == "turn/end":
        data["reason"] = {"kind": "interrupted"}
    return {"type": kind, "data": data}


def inbox_cancellation(target: str, removed: int, start: int = 0) -> Json:
    data = {"target": target, "start": start, "removedCount": removed, "inserted": [], "outcome": "canceled"}
    return {"type": "agent/inbox/spliced", "data": data}


def cure_mark() -> Json:
    """Says that the cause of the failed turns before it is cured.

    It cancels nothing in the queue of prompts. dsh never writes such a row, every format takes it, and nobody sees it.
    """
    return {"type": INBOX, "data": {"target": "next-step", "start": 0, "inserted": [], "outcome": "canceled"}}


def note(log_format: Format, message_id: str, content: list[Json]) -> Json:
    """A message from the doctor to the model."""
    data = {"id": message_id, "role": "user", "content": content, "source": plugin_source(log_format, "sessiondoctor")}
    return message_event("user/message", data)


def title(text: str) -> Json:
    """As if the user had chosen it, so that dsh does not replace it with one of its own."""
    return {"type": "session/title", "data": {"title": text, "messageSeqs": [], "source": {"kind": "user"}}}


def stamped(event: Json, seq: int, time: Any) -> Json:
    return {"type": event["type"], "seq": seq, "time": time} | event | {"seq": seq}
