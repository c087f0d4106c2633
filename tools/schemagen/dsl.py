"""Short words for JSON Schema. A member whose name ends in `?` is optional."""

from typing import Any

Schema = dict[str, Any] | bool

SAFE = 2**53 - 1
ANY: Schema = True
ABSENT: Schema = False
STRING = {"type": "string"}
NAME = {"type": "string", "minLength": 1}
BOOLEAN = {"type": "boolean"}
NUMBER = {"type": "number"}
OBJECT = {"type": "object"}
ARRAY = {"type": "array"}
TRUE = {"const": True}
INTEGER = {"type": "integer", "minimum": -SAFE, "maximum": SAFE}
COUNT = {"type": "integer", "minimum": 0, "maximum": SAFE}
POSITIVE = {"type": "integer", "minimum": 1, "maximum": SAFE}


def members(spec: dict[str, Schema]) -> dict[str, Any]:
    """Constraints that apply if the value is an object."""
    schema: dict[str, Any] = {"properties": {key.rstrip("?"): value for key, value in spec.items()}}
    if required := [key for key, value in spec.items() if not key.endswith("?") and value is not ABSENT]:
        schema["required"] = required
    return schema


def loose(spec: dict[str, Schema]) -> dict[str, Any]:
    return {"type": "object", **members(spec)}


def exact(spec: dict[str, Schema]) -> dict[str, Any]:
    return {**loose(spec), "additionalProperties": False}


def one_of(*values: Any) -> dict[str, Any]:
    return {"enum": list(values)} if len(values) > 1 else {"const": values[0]}


def list_of(item: Schema, least: int = 0, most: int | None = None) -> dict[str, Any]:
    bounds = ({"minItems": least} if least else {}) | ({"maxItems": most} if most else {})
    return {"type": "array", "items": item, **bounds}


def ref(name: str) -> dict[str, Any]:
    return {"$ref": "#/$defs/" + name.replace("/", "~1")}


def nullable(schema: dict[str, Any]) -> dict[str, Any]:
    return {**schema, "type": [schema["type"], "null"]}


def both(*schemas: Schema) -> dict[str, Any]:
    return {"allOf": list(schemas)}


def either(*schemas: Schema) -> dict[str, Any]:
    return {"anyOf": list(schemas)}


def when(condition: dict[str, Schema], then: Schema, otherwise: Schema = ANY) -> dict[str, Any]:
    return {"if": loose(condition), "then": then, **({} if otherwise is ANY else {"else": otherwise})}


def tagged(tag: str, cases: dict[str, Schema], otherwise: Schema = ABSENT) -> dict[str, Any]:
    """A union told apart by one member; a key of `cases` may list several tags."""
    if otherwise is ABSENT:
        otherwise = members({tag: one_of(*" ".join(cases).split())})
    for names, case in reversed(cases.items()):
        otherwise = {"if": {"properties": {tag: one_of(*names.split())}}, "then": case, "else": otherwise}
    return {**loose({tag: NAME}), **otherwise}
