"""Reports the rows that dsh refuses for a reason that no other rule knows, and those that are merely unusual."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._edit import Replace, last_time
from sessiondoctor._formats import schemas
from sessiondoctor._formats.builders import minted_id, plugin_source, text_block
from sessiondoctor._formats.messages import (
    SYSTEM_PROMPT_PLUGIN,
    answered_id,
    body_of,
    message_of,
    messages_in,
    texts_in,
)
from sessiondoctor._formats.vocabulary import NEWEST, PACKED, message_types, row_types, span_keys
from sessiondoctor._log import MALFORMED, Json, count, dig
from sessiondoctor._rules.draft import set_aside, what_setting_aside_loses
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import FOLLOW_UPS, NO_OPEN, Issue, plural

_WORDED_AT_MOST = 20
_STRUCTURAL = ("turn/start", "turn/end", "step/start", "step/end", "tool/call")


def _tidy_envelope(exam: Exam, row: int, event: Json) -> Json:
    tidy = {"type": event["type"], "seq": exam.seqs[row], "time": count(event.get("time")), "data": event.get("data")}
    if tidy["time"] is None:
        tidy["time"] = (last_time(exam.log.event(row - 1)) if row else None) or exam.log.header["createdAt"]
    if event.get("ignorable") is True:
        tidy["ignorable"] = True
    if event["type"] in message_types(exam.version):
        ends = {key: count(dig(event, "surfaceOp", key)) for key in span_keys(exam.version)}
        replaces = isinstance(event.get("surfaceOp"), dict)
        tidy["surfaceOp"] = {"op": "replace", **{key: seq or 0 for key, seq in ends.items()}} if replaces else "append"
        if "sourceEventSeqs" in event:
            tidy["sourceEventSeqs"] = event["sourceEventSeqs"]
    return tidy


def _tidy_blocks(content: Any, version: int) -> list[Json]:
    """A block that dsh cannot take becomes text, so that what it said survives."""
    blocks = content if isinstance(content, list) else [] if content is None else [content]
    return [
        block
        if schemas.conforms("session", version, "block", block)
        else text_block(block if isinstance(block, str) else "".join(texts_in([block])) or dumps(block).decode())
        for block in blocks
    ]


def _tidy_result(exam: Exam, event: Json, message: Json) -> None:
    body = body_of(event)
    if exam.version < NEWEST and isinstance(dig(message, "content", 0, "content"), list):
        body = message["content"][0]
    named = (answered_id(event), body.get("toolCallId"))
    call_id = next(name for name in (*named, "unknown") if name and isinstance(name, str))
    failed = body.get("isError") is True or "error" in event["data"]
    outcome = {"toolCallId": call_id, "content": _tidy_blocks(body.get("content"), exam.version), "isError": failed}
    message["source"] = {"kind": "tool", "callId": call_id}
    if exam.version == NEWEST:
        message.update(role="tool", **outcome)
    else:
        message.update(role="user", content=[{"type": "tool-result", **outcome}])


def _tidy_message(exam: Exam, row: int, event: Json) -> None:
    message, role = message_of(event), event["type"].partition("/")[0]
    if not isinstance(message.get("id"), str) or not message["id"]:
        message["id"] = minted_id(exam.log.header["id"], row)
    if role == "tool":
        _tidy_result(exam, event, message)
        return
    message["role"] = role
    if role != "developer":
        message["content"] = _tidy_blocks(message.get("content"), exam.version)
    shape = "model-source" if role == "assistant" else "source"
    if role == "system":
        source = plugin_source(exam.version, SYSTEM_PROMPT_PLUGIN, role)
        turn, step = (count(event["data"].get(key)) or 1 for key in ("turn", "step"))
        kept = {"id": message["id"], "role": role, "source": source, "content": message["content"]}
        event["data"] = {"turn": turn, "step": step, "message": kept}
    elif not schemas.conforms("session", max(exam.version, 3), shape, message.get("source")):
        route = {"kind": "model", "provider": "unknown", "model": "unknown"} | exam.ledger.route
        message["source"] = route if role == "assistant" else plugin_source(exam.version, "sessiondoctor")
    if role == "assistant":
        data = event["data"]
        data.update({key: count(data.get(key)) or 1 for key in ("turn", "step")})
        if exam.version >= 2 and not schemas.conforms("session", exam.version, "stream", data.get("stream")):
            data["stream"] = []
        if "usage" in data and not schemas.conforms("session", exam.version, "usage", data["usage"]):
            del data["usage"]


def _attempts(exam: Exam, row: int) -> Iterator[Json]:
    """Ever bolder versions of a row."""
    event = _tidy_envelope(exam, row, exam.current_event(row))
    yield event
    if event["type"] in message_types(exam.version):
        _tidy_message(exam, row, event)
    elif event["type"] == "request/header":
        event["data"]["reason"] = "change"
    elif event["type"] == "turn/end":
        event["data"] = {"turn": count(event["data"].get("turn")) or 1, "reason": {"kind": "interrupted"}}
    yield event


def _rebuilt(exam: Exam, row: int) -> Json | None:
    with suppress(*MALFORMED):
        for event in _attempts(exam, row) if exam.kinds[row] not in PACKED else ():
            if exam.failed_tier(event) is None and event != exam.log.event(row):
                return event
    return None


def _add_cure(exam: Exam, row: int, issue: Issue) -> None:
    if event := _rebuilt(exam, row):
        issue.edits, issue.cure = [Replace(row, event)], "Rebuilt the row from its sound parts."
        issue.loses = "the members of the row that dsh refuses, but none of its text"
    elif exam.kinds[row] not in message_types(exam.version) or not any(_texts(exam.log.event(row))):
        issue.edits, issue.cure = [set_aside(exam, row)], "Set the row aside."
        issue.loses = what_setting_aside_loses(exam)


def _texts(event: Json) -> Iterator[str]:
    return (text for message in messages_in(event) for text in texts_in(message.get("content")))


def _name(exam: Exam, row: int) -> str:
    return exam.kinds[row] if exam.kinds[row] in row_types(exam.version) else "unknown"


def invalid_rows(exam: Exam) -> Iterator[Issue]:
    rows = [row for row, impact in exam.refused.items() if exam.version >= 3 or impact == NO_OPEN]
    for nth, row in enumerate(rows):
        name, event = _name(exam, row), exam.current_event(row)
        subject = "a row of unknown type" if name == "unknown" else name
        detail = f"dsh refuses the shape of {subject}"
        if nth < _WORDED_AT_MOST:
            detail = f"in {subject}, " + schemas.complaint(
                exam.failed_tier(event) or "session", exam.version, name, event
            )
        central = name in _STRUCTURAL or name in message_types(exam.version)
        blocks = central and (exam.refused[row] == NO_OPEN or row in exam.unfollowed)
        issue = Issue("invalid-row", row, detail, exam.refused[row], blocks=blocks, unlocks=FOLLOW_UPS)
        _add_cure(exam, row, issue)
        yield issue


def unusual_rows(exam: Exam) -> Iterator[Issue]:
    by_kind: dict[str, list[int]] = defaultdict(list)
    for row in exam.suspects:
        if row not in exam.refused:
            by_kind[exam.kinds[row]].append(row)
    for kind, rows in by_kind.items():
        complaint = schemas.complaint("session", exam.version, kind, exam.current_event(rows[0]))
        others = f", like {plural(len(rows) - 1, 'other row')}" if len(rows) > 1 else ""
        yield Issue("schema", rows[0], f"in {kind}, {complaint}{others}; dsh tolerates it", None)
