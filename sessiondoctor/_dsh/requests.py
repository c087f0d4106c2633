"""Reads the request that dsh built, in any of the three APIs, and says what a provider would make of its shape."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sessiondoctor._codec.values import Json, dig, objects
from sessiondoctor._language import tr
from sessiondoctor._rules.shared.shapes import SHAPES, spell_call, spell_content, spell_reply
from sessiondoctor._words import identifier

_ROLES = {"system": "S", "developer": "S", "user": "U", "assistant": "R"}
_TEXTS = ("text", "input_text", "output_text")


class Part(NamedTuple):
    letters: str  # as in shapes.py
    call_id: object = None
    tool: object = None


def _blocks(content: object) -> list[Json]:
    """As a log has them."""
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) and content else objects(content)
    texts = (block | {"type": "text"} if block.get("type") in _TEXTS else block for block in blocks)
    return [
        {"type": "reasoning", "text": block.get("thinking") or block.get("signature", "")}
        if block.get("type") == "thinking"
        else block
        for block in texts
    ]


def _result(call_id: object, content: object) -> Part:
    return Part("T" + spell_content(_blocks(content)), call_id)


def _parts_of_a_reply(message: Json, blocks: list[Json]) -> Iterator[Part]:
    calls = [
        {"id": call.get("id"), "name": dig(call, "function", "name")} for call in objects(message.get("tool_calls"))
    ]
    blocks = [*blocks, *({"type": "tool_use", **call} for call in calls)]
    if reasoning := message.get("reasoning_content"):
        blocks.insert(0, {"type": "reasoning", "text": reasoning})
    kinds = {block.get("type") for block in blocks}
    yield Part("R")
    for block in blocks:
        if block.get("type") == "tool_use":
            yield Part(spell_call(block.get("id")), block.get("id"), block.get("name"))
        else:
            yield Part(spell_reply([block], has_reasoning=True))
    yield Part("n" if "tool_use" in kinds and "reasoning" not in kinds else "")


def _parts_of(message: Json) -> Iterator[Part]:
    role, kind, blocks = str(message.get("role")), message.get("type"), _blocks(message.get("content"))
    results = [block for block in blocks if block.get("type") == "tool_result"]
    others = [block for block in blocks if block.get("type") != "tool_result"]
    yield from (_result(block.get("tool_use_id"), block.get("content")) for block in results)
    if role == "tool" or kind == "function_call_output":
        yield _result(
            message.get("tool_call_id", message.get("call_id")), message.get("content", message.get("output"))
        )
    elif kind == "function_call":
        yield Part(spell_call(message.get("call_id")), message.get("call_id"), message.get("name"))
    elif role == "assistant":
        yield from _parts_of_a_reply(message, blocks)
    elif role in _ROLES and (others or not results):
        changes_tools = any(block.get("type") in ("tool_addition", "tool_removal") for block in blocks)
        yield Part(_ROLES[role] + (spell_content(others) if role == "user" else "") + ("D" if changes_tools else ""))


def parts_of(request: Json) -> list[Part]:
    return [part for message in objects(request.get("messages") or request.get("input")) for part in _parts_of(message)]


def why_no_provider_takes(parts: list[Part]) -> str | None:
    awaited: list[object] = []
    for part in [*parts, Part("U")]:
        name, capital = identifier(part.call_id), part.letters[:1]
        if capital == "T" and part.call_id not in awaited:
            return tr("the result for {call} follows no such call", call=name)
        if capital == "T":
            awaited.remove(part.call_id)
        elif capital in ("S", "U", "R"):
            if awaited:
                return tr("the call {call} has no result", call=identifier(awaited[0]))
        elif capital != "C":
            continue
        elif not part.call_id or not part.tool:
            return tr("a call has no id or no name")
        elif part.call_id in awaited:
            return tr("one reply has two calls with the id {call}", call=name)
        else:
            awaited.append(part.call_id)
    return None


def strict_shapes_in(parts: list[Part]) -> frozenset[str]:
    letters = "".join(part.letters for part in parts)
    return frozenset(shape.words for shape in SHAPES if re.search(shape.pattern, letters))
