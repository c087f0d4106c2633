"""Validation against schemas/: jsonschema-rs decides, and jsonschema, which is slow to load, says where."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Literal

import jsonschema_rs
import orjson

from sessiondoctor._codec.values import Json
from sessiondoctor._formats.format import Format
from sessiondoctor._language import tr, tr_later
from sessiondoctor._words import identifier, listed

Tier = Literal["session", "readable", "upgradable"]

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the folder inside the package; a checkout has it beside the package.
FOLDER = _PACKAGE / "_schemas" if (_PACKAGE / "_schemas").is_dir() else _PACKAGE.parent / "schemas"

_COMPLAINTS = {
    "type": tr_later("{place} has the wrong type"),
    "minLength": tr_later("{place} is empty"),
    "minItems": tr_later("{place} is too short"),
    "maxItems": tr_later("{place} is too long"),
}


def file_name(tier: Tier, log_format: Format) -> str:
    if tier == "upgradable" and log_format.upgrade_wants_exact_rows:
        tier = "session"
    elif tier == "upgradable" and log_format.checks_lifecycles:
        tier = "readable"  # its own reader already demands all that an upgrade would
    return f"{tier}-v{log_format.number}.schema.json"


def definitions(tier: Tier, log_format: Format) -> Json:
    return _definitions_in(file_name(tier, log_format))


@cache
def _definitions_in(file: str) -> Json:
    found: Json = orjson.loads((FOLDER / file).read_bytes())["$defs"]
    return found


@cache
def _inlined(file: str, name: str) -> Json:
    """One definition with each `$ref` replaced by its target, so that checking a row follows no references."""

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:  # only annotations stand beside it, so nothing is lost
            return _inlined(file, node["$ref"].removeprefix("#/$defs/"))
        return {key: inline(value) for key, value in node.items()}

    return {key: inline(value) for key, value in _definitions_in(file)[name].items() if key != "description"}


@cache
def checker(tier: Tier, log_format: Format, name: str) -> Callable[[Any], bool]:
    return jsonschema_rs.Draft202012Validator(_inlined(file_name(tier, log_format), name)).is_valid


def conforms(tier: Tier, log_format: Format, name: str, value: Any) -> bool:
    try:
        return checker(tier, log_format, name)(value)
    except ValueError:  # half a surrogate pair in a key or a tag, which Rust cannot hold
        return bool(_slow_validator(tier, log_format, name).is_valid(value))


@cache
def _slow_validator(tier: Tier, log_format: Format, name: str) -> Any:
    import jsonschema

    return jsonschema.Draft202012Validator(_inlined(file_name(tier, log_format), name))


def complaint(tier: Tier, log_format: Format, name: str, value: Any) -> str:
    """Where a value breaks its schema. It names members, and never quotes a value."""
    errors = _slow_validator(tier, log_format, name).iter_errors(value)
    error = max(errors, key=lambda error: len(error.absolute_path), default=None)
    if error is None:
        return tr("its members disagree with each other")
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error.absolute_path)
    place = place.lstrip(".") or tr("the row")
    if error.validator == "required":
        member = next(key for key in error.validator_value if key not in error.instance)
        return tr("{place} lacks {member}", place=place, member=member)
    if error.validator == "additionalProperties":
        extra = [identifier(key) for key in error.instance if key not in error.schema.get("properties", ())]
        return tr("{place} has the member {members}, which dsh does not expect", place=place, members=listed(extra[:3]))
    if error.validator in _COMPLAINTS:
        return tr(_COMPLAINTS[error.validator], place=place)
    return tr("{place} has a value that is not allowed there", place=place)
