"""Validation against schemas/: jsonschema-rs decides, and jsonschema, which is slow to load, says where."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Literal

import jsonschema_rs
import orjson

from sessiondoctor._log import Json

Tier = Literal["session", "readable", "upgradable"]

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the folder inside the package; a checkout has it beside the package.
FOLDER = _PACKAGE / "_schemas" if (_PACKAGE / "_schemas").is_dir() else _PACKAGE.parent / "schemas"

_COMPLAINTS = {
    "type": "has the wrong type",
    "additionalProperties": "has a member that dsh does not expect",
    "minLength": "is empty",
    "minItems": "is too short",
    "maxItems": "is too long",
}


@cache
def definitions(tier: Tier, version: int) -> Json:
    if tier == "upgradable" and version != 3:
        return definitions("session", version)  # the older converters take exactly what dsh writes
    found: Json = orjson.loads((FOLDER / f"{tier}-v{version}.schema.json").read_bytes())["$defs"]
    return found


def _schema(tier: Tier, version: int, name: str) -> Json:
    """One definition with only those that it refers to, which compiles in a fraction of the time."""
    available = definitions(tier, version)
    needed: Json = {}
    waiting = [available[name]]
    while waiting:
        for part in re.findall(r'"#/\$defs/([^"]+)"', orjson.dumps(waiting.pop()).decode()):
            if part not in needed:
                needed[part] = available[part]
                waiting.append(available[part])
    return {**available[name], "$defs": needed}


@cache
def checker(tier: Tier, version: int, name: str) -> Callable[[Any], bool]:
    return jsonschema_rs.Draft202012Validator(_schema(tier, version, name)).is_valid


def conforms(tier: Tier, version: int, name: str, value: Any) -> bool:
    try:
        return checker(tier, version, name)(value)
    except ValueError:  # half a surrogate pair in a key or a tag, which Rust cannot hold
        return bool(_slow_validator(tier, version, name).is_valid(value))


@cache
def _slow_validator(tier: Tier, version: int, name: str) -> Any:
    import jsonschema

    return jsonschema.Draft202012Validator(_schema(tier, version, name))


def complaint(tier: Tier, version: int, name: str, value: Any) -> str:
    """Where a value breaks its schema. It names members of the schema only, never text from the log."""
    errors = _slow_validator(tier, version, name).iter_errors(value)
    error = max(errors, key=lambda error: len(error.absolute_path), default=None)
    if error is None:
        return "its members disagree with each other"
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error.absolute_path)
    if error.validator == "required":
        problem = "lacks " + next(key for key in error.validator_value if key not in error.instance)
    else:
        problem = _COMPLAINTS.get(error.validator, "has a value that is not allowed there")
    return f"{place.lstrip('.') or 'the row'} {problem}"
