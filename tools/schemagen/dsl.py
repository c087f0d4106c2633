"""Short words for JSON Schema. A member whose name ends in `?` is optional."""

from dataclasses import dataclass
from typing import Any, Literal

Schema = dict[str, Any] | bool


@dataclass(frozen=True)
class Definition:
    name: str
    description: str
    schema: dict[str, Any]


def named(name: str, description: str, schema: dict[str, Any]) -> dict[str, Any]:
    """A reference that carries its definition. Each file that uses it gets the definition once, under `$defs`."""
    return {"$ref": Definition(name, description, schema)}


def described(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, **schema}


def integer(least: int, most: int = 2**53 - 1) -> dict[str, Any]:
    """By default up to the largest integer that JavaScript holds exactly."""
    return {"type": "integer", "minimum": least, "maximum": most}


ANY: Schema = True
ABSENT: Schema = False
STRING = {"type": "string"}
BOOLEAN = {"type": "boolean"}
NUMBER = {"type": "number"}
OBJECT = {"type": "object"}
ARRAY = {"type": "array"}
TRUE = {"const": True}
PRESENT = named("not-null", "Any value but null.", {"not": {"type": "null"}})
NAME = named("name", "A string that is not empty.", {"type": "string", "minLength": 1})
INTEGER = named("integer", "A whole number that JavaScript holds exactly.", integer(1 - 2**53))
COUNT = named("count", "A whole number from 0.", integer(0))
POSITIVE = named("positive", "A whole number from 1.", integer(1))
TIME = named("time", "Milliseconds since the start of 1970, UTC.", integer(1 - 2**53))
SEQ = named("seq", "The position of an event in its log, from 0.", integer(0))

SeqMark = Literal["event", "citations", "own", "other-session", "counter"]


def marked(mark: SeqMark, schema: dict[str, Any]) -> dict[str, Any]:
    """Says what a member means to someone who renumbers a log; schemas/README.md explains each mark."""
    return {**schema, "x-seq": mark}


OWN_SEQ = marked("own", SEQ)
EVENT_SEQ = marked("event", SEQ)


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
    if definition := schema.get("$ref"):
        description = definition.description.removesuffix(".") + ", or null."
        return named(f"{definition.name}-or-null", description, nullable(definition.schema))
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
