"""Rebuilds a row that dsh refuses from those of its parts that are sound."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from sessiondoctor._codec.values import Json, count, dig
from sessiondoctor._formats import schemas
from sessiondoctor._formats.builders import as_text_block, minted_id, plugin_source, result_members
from sessiondoctor._formats.events import is_replacement, last_time
from sessiondoctor._formats.format import V3, Format
from sessiondoctor._formats.messages import (
    SYSTEM_PROMPT_PLUGIN,
    answered_id,
    body_of,
    message_of,
    messages_in,
    texts_in,
)
from sessiondoctor._formats.vocabulary import PACKED, TOOL_CHANGES
from sessiondoctor._rules.views.exam import Exam

_MEMBERS_OF_A_PAYLOAD = ("turn", "step", "message", "stream", "usage", "interrupted", "error", "meta")


def _tidy_envelope(exam: Exam, row: int, event: Json) -> Json:
    tidy = {"type": event["type"], "seq": exam.seqs[row], "time": count(event.get("time")), "data": event.get("data")}
    if tidy["time"] is None:
        tidy["time"] = (last_time(exam.log.event(row - 1)) if row else None) or exam.log.header["createdAt"]
    if event.get("ignorable") is True:
        tidy["ignorable"] = True
    if event["type"] in exam.format.message_types:
        tidy["surfaceOp"] = "append"
        if is_replacement(event):
            # An end that is no seq names the row itself, so that the range stays wrong until it is mended as such.
            ends = {key: count(event["surfaceOp"].get(key)) for key in exam.format.span_keys}
            tidy["surfaceOp"] = {"op": "replace"} | {
                key: tidy["seq"] if end is None else end for key, end in ends.items()
            }
        if "sourceEventSeqs" in event:
            tidy["sourceEventSeqs"] = event["sourceEventSeqs"]
    return tidy


def _tidy_blocks(content: Any, log_format: Format, other_kinds: tuple[str, ...] = ()) -> list[Json]:
    """A block that dsh cannot take becomes text, so that what it said survives."""
    if content is None:
        return []
    blocks = content if isinstance(content, list) else [content]
    return [
        block
        if dig(block, "type") in other_kinds or schemas.conforms("session", log_format, "block", block)
        else as_text_block(block)
        for block in blocks
    ]


def _tidy_result(log_format: Format, event: Json, message: Json) -> None:
    body = body_of(event)
    if log_format.wraps_results and isinstance(dig(message, "content", 0, "content"), list):
        body = message["content"][0]
    named = (answered_id(event), body.get("toolCallId"), event["data"].get("callId"))
    call_id = next(name for name in (*named, "unknown") if name and isinstance(name, str))
    failed = body.get("isError") is True or "error" in event["data"]
    outcome = {"toolCallId": call_id, "content": _tidy_blocks(body.get("content"), log_format), "isError": failed}
    message["source"] = {"kind": "tool", "callId": call_id}
    message |= result_members(log_format, outcome)


def _tidy_reply(exam: Exam, data: Json) -> None:
    data.update({key: count(data.get(key)) or 1 for key in ("turn", "step")})
    if not exam.format.has_chunk_rows and not schemas.conforms("session", exam.format, "stream", data.get("stream")):
        data["stream"] = []
    if "usage" in data and not schemas.conforms("session", exam.format, "usage", data["usage"]):
        del data["usage"]


def _tidy_message(exam: Exam, row: int, event: Json) -> None:
    log_format, role = exam.format, event["type"].partition("/")[0]
    if role != "user" and "message" not in event["data"]:  # flat, but not as early dsh wrote it
        flat = event["data"]
        event["data"] = flat | {"message": {"content": flat.get("content"), "source": {"callId": flat.get("callId")}}}
    message = message_of(event)
    if not isinstance(message.get("id"), str) or not message["id"]:
        message["id"] = minted_id(exam.log.header["id"], row)
    if role == "tool":
        _tidy_result(log_format, event, message)
        return
    message["role"] = role
    message["content"] = _tidy_blocks(message.get("content"), log_format, TOOL_CHANGES if role == "developer" else ())
    # The old formats' own list of sources is closed, but their readers take any.
    lenient = V3 if log_format.upgrade_wants_exact_rows else log_format
    if role == "system":
        source = plugin_source(log_format, SYSTEM_PROMPT_PLUGIN, role)
        turn, step = (count(event["data"].get(key)) or 1 for key in ("turn", "step"))
        kept = {"id": message["id"], "role": role, "source": source, "content": message["content"]}
        event["data"] = {"turn": turn, "step": step, "message": kept}
    elif role == "assistant":
        if not schemas.conforms("session", lenient, "model-source", message.get("source")):
            message["source"] = {"kind": "model", "provider": "unknown", "model": "unknown"} | exam.ledger.route
        _tidy_reply(exam, event["data"])
    elif not schemas.conforms("session", lenient, "source", message.get("source")):
        message["source"] = plugin_source(log_format, "sessiondoctor")


def _attempts(exam: Exam, row: int) -> Iterator[Json]:
    """Ever bolder versions of a row."""
    event = _tidy_envelope(exam, row, exam.current_event(row))
    yield deepcopy(event)
    kind, data = event["type"], event["data"]
    if not isinstance(data, dict):
        return
    if kind in exam.format.message_types and messages_in(event):
        _tidy_message(exam, row, event)
        yield deepcopy(event)
        if kind != "user/message":
            yield event | {"data": {key: event["data"][key] for key in _MEMBERS_OF_A_PAYLOAD if key in event["data"]}}
    elif kind == "request/header":
        yield event | {"data": data | {"reason": "change"}}
    elif kind == "turn/end":
        yield event | {"data": {"turn": count(data.get("turn")) or 1, "reason": {"kind": "interrupted"}}}


def has_text(exam: Exam, row: int) -> bool:
    messages = messages_in(exam.log.event(row)) if exam.kinds[row] in exam.format.message_types else []
    return any(any(texts_in(message.get("content"))) for message in messages)


def rebuilt(exam: Exam, row: int) -> Json | None:
    """The least changed version that every release takes; failing that, a message that `migrate` can carry over."""
    original = exam.log.event(row)
    if exam.kinds[row] in PACKED or not isinstance(original.get("type"), str):
        return None
    attempts = [(exam.failed_tier(event), event) for event in _attempts(exam, row) if event != original]
    acceptable = (None, "upgradable") if exam.format.upgrade_wants_exact_rows and has_text(exam, row) else (None,)
    return next((event for wanted in acceptable for tier, event in attempts if tier == wanted), None)
