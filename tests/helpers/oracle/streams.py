"""A scripted reply as the events that each API streams.

A reply may have `think`, `text`, `calls` and `after` (more text), which go out in that order, and `max_tokens`.
"""

from collections.abc import Iterator
from typing import Any
from uuid import uuid4

Json = dict[str, Any]


def pieces(text: str) -> list[str]:
    return [text[i : i + 6] for i in range(0, len(text), 6)]


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid4().hex[:12]}"


def chat_stream(reply: Json, calls: list[Json], tokens: int) -> Iterator[Json]:
    deltas = [{"reasoning_content": p} for p in pieces(reply.get("think", ""))]
    deltas += [{"content": p} for p in pieces(reply.get("text", ""))]
    for index, call in enumerate(calls):
        head = {
            "index": index,
            "id": call["id"],
            "type": "function",
            "function": {"name": call["name"], "arguments": ""},
        }
        deltas.append({"tool_calls": [head]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in pieces(call["raw"])]
    deltas += [{"content": p} for p in pieces(reply.get("after", ""))]
    for delta in deltas:
        yield {"choices": [{"index": 0, "delta": delta}]}
    reason = "length" if reply.get("max_tokens") else "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": tokens, "completion_tokens": len(deltas), "total_tokens": tokens + len(deltas)}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}


def messages_stream(reply: Json, calls: list[Json], tokens: int) -> Iterator[Json]:
    blocks: list[tuple[Json, str, str, str]] = []
    if reply.get("think"):
        blocks.append(({"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", reply["think"]))
    if reply.get("text"):
        blocks.append(({"type": "text", "text": ""}, "text_delta", "text", reply["text"]))
    for call in calls:
        head = {"type": "tool_use", "id": call["id"], "name": call["name"], "input": {}}
        blocks.append((head, "input_json_delta", "partial_json", call["raw"]))
    if reply.get("after"):
        blocks.append(({"type": "text", "text": ""}, "text_delta", "text", reply["after"]))
    empty = {"id": new_id("msg"), "role": "assistant", "model": "other-1", "content": []}  # only pi-ai reads these
    yield {"type": "message_start", "message": empty | {"usage": {"input_tokens": tokens}}}
    for index, (head, kind, field, text) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": head}
        for piece in pieces(text):
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}}
        yield {"type": "content_block_stop", "index": index}
    reason = "max_tokens" if reply.get("max_tokens") else "tool_use" if calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 20}}
    yield {"type": "message_stop"}


def output_items(reply: Json, calls: list[Json]) -> Iterator[tuple[Json, str, str]]:
    """Each finished item of a response, with the kind of its deltas and the text that they carry."""

    def message(text: str) -> tuple[Json, str, str]:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        return {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}, "output_text", text

    if thought := reply.get("think"):
        content = [{"type": "reasoning_text", "text": thought}]
        yield {"type": "reasoning", "id": new_id("rs"), "summary": [], "content": content}, "reasoning_text", thought
    if reply.get("text"):
        yield message(reply["text"])
    for call in calls:
        item = {"type": "function_call", "id": new_id("fc"), "call_id": call["id"], "name": call["name"]}
        yield item | {"arguments": call["raw"]}, "function_call_arguments", call["raw"]
    if reply.get("after"):
        yield message(reply["after"])


def responses_stream(reply: Json, calls: list[Json], tokens: int) -> Iterator[Json]:
    response: Json = {"id": new_id("resp")}
    yield {"type": "response.created", "response": response}
    output = []
    for index, (item, kind, text) in enumerate(output_items(reply, calls)):
        place = {"output_index": index, "item_id": item["id"]}
        unfilled = item | ({"arguments": ""} if "arguments" in item else {"content": []})
        yield {"type": "response.output_item.added", **place, "item": unfilled}
        for part in item.get("content", []):
            yield {"type": "response.content_part.added", **place, "part": part | {"text": ""}}
        for piece in pieces(text):
            yield {"type": f"response.{kind}.delta", **place, "delta": piece}
        yield {"type": "response.output_item.done", **place, "item": item}
        output.append(item)
    ending: Json = {"status": "completed"}
    if reply.get("max_tokens"):
        ending = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    usage = {"input_tokens": tokens, "output_tokens": 20, "total_tokens": tokens + 20}
    yield {"type": f"response.{ending['status']}", "response": response | ending | {"output": output, "usage": usage}}


# By the last part of the request's path.
STREAMS = {"completions": chat_stream, "messages": messages_stream, "responses": responses_stream}
