"""Reads the request that dsh built, in any of the three APIs, and says what a provider would make of its shape."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sessiondoctor._codec.values import Json, dig, objects
from sessiondoctor._language import tr
from sessiondoctor._rules.shared.shapes import SHAPES, letter_of_call
from sessiondoctor._words import identifier

_ROLES = {"system": "s", "developer": "s", "user": "u", "assistant": "r"}


class Part(NamedTuple):
    letter: str  # as in shapes.py
    call_id: object = None
    tool: object = None


def _call(call_id: object, tool: object) -> Part:
    return Part(letter_of_call(call_id), call_id, tool)


def _parts_of(message: Json) -> Iterator[Part]:
    role, kind, blocks = str(message.get("role")), message.get("type"), objects(message.get("content"))
    results = [Part("t", block.get("tool_use_id")) for block in blocks if block.get("type") == "tool_result"]
    yield from results
    if role == "tool" or kind == "function_call_output":
        yield Part("t", message.get("tool_call_id", message.get("call_id")))
    elif role in _ROLES and (not results or len(blocks) > len(results)):
        yield Part(_ROLES[role])
    if kind == "function_call":
        yield _call(message.get("call_id"), message.get("name"))
    yield from (_call(block.get("id"), block.get("name")) for block in blocks if block.get("type") == "tool_use")
    yield from (_call(call.get("id"), dig(call, "function", "name")) for call in objects(message.get("tool_calls")))


def parts_of(request: Json) -> list[Part]:
    return [part for message in objects(request.get("messages") or request.get("input")) for part in _parts_of(message)]


def why_no_provider_takes(parts: list[Part]) -> str | None:
    awaited: list[object] = []
    for part in [*parts, Part("u")]:
        name = identifier(part.call_id)
        if part.letter == "t" and part.call_id not in awaited:
            return tr("the result for {call} follows no such call", call=name)
        if part.letter == "t":
            awaited.remove(part.call_id)
        elif part.letter in "sur":
            if awaited:
                return tr("the call {call} has no result", call=identifier(awaited[0]))
        elif not part.call_id or not part.tool:
            return tr("a call has no id or no name")
        elif part.call_id in awaited:
            return tr("one reply has two calls with the id {call}", call=name)
        else:
            awaited.append(part.call_id)
    return None


def strict_shapes_in(parts: list[Part]) -> frozenset[str]:
    letters = "".join(part.letter for part in parts)
    return frozenset(shape.words for shape in SHAPES if re.search(shape.pattern, letters))
