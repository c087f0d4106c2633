"""JSON as JavaScript reads and writes it, which differs from orjson on half surrogates and invalid UTF-8."""

import json
import re
from typing import Any, NoReturn

import orjson

from sessiondoctor._language import tr

SURROGATE = re.compile("[\ud800-\udfff]")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(tr("{constant} is not JSON", constant=constant))


def loads_leniently(text: bytes | str) -> Any:
    return json.loads(text if isinstance(text, str) else text.decode(errors="replace"), parse_constant=_refuse)


def loads(text: bytes | str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return loads_leniently(text)


def loads_object(line: bytes) -> dict[str, Any] | None:
    try:
        value = loads(line)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def dumps(value: Any) -> bytes:
    try:
        # orjson leaves spare room in what it returns; a copy keeps a rewritten log at its true size.
        return bytes(memoryview(orjson.dumps(value)))
    except orjson.JSONEncodeError:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace")


def join(pieces: list[str]) -> str:
    """Concatenate as UTF-16 does: the halves of a pair that a stream cut in two become one character again."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def well_formed(text: str) -> str:
    return SURROGATE.sub("\ufffd", text)


def is_utf8(line: bytes) -> bool:
    try:
        line.decode()
    except UnicodeDecodeError:
        return False
    return True
