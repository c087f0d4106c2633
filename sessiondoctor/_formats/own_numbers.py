"""Where dsh itself writes numbers in each type of row, as the schemas say."""

from functools import lru_cache
from typing import Any

from msgspec import Struct, field

from sessiondoctor._codec.values import Json
from sessiondoctor._formats import schemas
from sessiondoctor._formats.format import FORMATS
from sessiondoctor._formats.seq_fields import EACH

# Members whose shape a schema leaves open in some places, and the definition that describes what dsh puts there.
_LEFT_OPEN = {
    "content": "blocks",
    "change": "goal-change",
    "failure": "failure",
    "surfaceOp": "surface-op",
    "usage": "usage",
}
# The schemas do not describe the chunks that close a stream.
_CLOSING_CHUNKS = {"properties": {"usage": True, "reason": {"properties": {"failure": True}}}}


class Shape(Struct):
    """What may stand at one place of a row, in any format."""

    takes_number: bool = False
    members: dict[str, "Shape"] = field(default_factory=dict)  # a list's items are under EACH

    def at(self, name: str) -> "Shape":
        return self.members.get(name, NO_NUMBERS)


NO_NUMBERS = Shape()


def _is_numeric(schema: Json) -> bool:
    types = schema.get("type", ())
    fixed = [schema.get("const"), *schema.get("enum", ())]
    return "integer" in types or "number" in types or any(type(value) is int for value in fixed)


def _learn(shape: Shape, schema: Any, definitions: Json) -> None:
    if not isinstance(schema, dict):
        return
    shape.takes_number |= _is_numeric(schema)
    referred = definitions.get(schema.get("$ref", "").removeprefix("#/$defs/"))
    branches = [branch for key in ("allOf", "anyOf", "oneOf") for branch in schema.get(key, ())]
    for branch in referred, schema.get("then"), schema.get("else"), *branches:
        _learn(shape, branch, definitions)
    for item in filter(None, [schema.get("items"), *schema.get("prefixItems", ())]):
        _learn(shape.members.setdefault(EACH, Shape()), item, definitions)
    for name, member in schema.get("properties", {}).items():
        if name in _LEFT_OPEN and (member is True or (isinstance(member, dict) and set(member) <= {"description"})):
            member = definitions.get(_LEFT_OPEN[name])
        _learn(shape.members.setdefault(name, Shape()), member, definitions)


@lru_cache(maxsize=256)
def shape_of_row(kind: str) -> Shape:
    """A type that no schema has gets the envelope alone."""
    shape = Shape()
    for log_format in FORMATS:
        definitions = schemas.definitions("session", log_format)
        definitions = definitions | {"chunk": {"allOf": [definitions.get("chunk"), _CLOSING_CHUNKS]}}
        for name in "unknown", kind, f"early:{kind}", kind.replace("compact/", "compaction/"):
            _learn(shape, definitions.get(name), definitions)
    return shape
