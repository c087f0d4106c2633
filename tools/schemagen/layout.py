"""Turns a schema into the text of its file."""

import json
from typing import Any

from .dsl import Definition, described, ref

_WIDTH = 120


def _with_pointers(node: Any, shared: dict[str, Any]) -> Any:
    """A copy in which each `named` shape is a pointer. The shapes themselves are added to `shared`."""
    if isinstance(node, Definition):
        schema = described(node.description, _with_pointers(node.schema, shared))
        if shared.setdefault(node.name, schema) != schema:
            raise ValueError(f"two different shapes are named {node.name}")
        return ref(node.name)["$ref"]
    if isinstance(node, dict):
        return {key: _with_pointers(value, shared) for key, value in node.items()}
    if isinstance(node, list):
        return [_with_pointers(item, shared) for item in node]
    return node


def _indented(value: Any, indent: str = "", label: str = "") -> str:
    """A value stays on one line if it fits there, with its comma."""
    one_line = indent + label + json.dumps(value)
    if len(one_line) < _WIDTH or not isinstance(value, dict | list):
        return one_line
    if isinstance(value, dict):
        opening, closing = "{}"
        parts = [_indented(item, indent + "  ", json.dumps(key) + ": ") for key, item in value.items()]
    else:
        opening, closing = "[]"
        parts = [_indented(item, indent + "  ") for item in value]
    return "\n".join([indent + label + opening, ",\n".join(parts), indent + closing])


def text_of(document: dict[str, Any], *also: Any) -> str:
    """`also` holds named shapes that the file must define even if nothing in it refers to them."""
    shared: dict[str, Any] = {}
    document = _with_pointers(document, shared)
    _with_pointers(list(also), shared)
    if taken := shared.keys() & document["$defs"].keys():
        raise ValueError(f"these names are already taken: {sorted(taken)}")
    document["$defs"] |= sorted(shared.items())
    return _indented(document) + "\n"
