"""Reads a long tool result, but leaves its `meta` unparsed. Only the chat uses that.

For a file that was read, `meta` repeats each line as an object of its own. Building those would take a quarter of a
scan. msgspec checks that they are JSON and builds nothing, which orjson cannot do.
"""

from typing import Any

import msgspec
from msgspec import Raw, Struct, structs

from sessiondoctor._codec.jsjson import dumps, is_utf8
from sessiondoctor._codec.values import Json, dig

WORTH_SKIMMING = 2048  # bytes of a line
_START = b'{"type":"tool/result"'


class _Payload(Struct, forbid_unknown_fields=True):
    turn: Any
    step: Any
    message: Any
    meta: Raw = Raw()


class _Result(Struct, forbid_unknown_fields=True):
    type: Any
    seq: Any
    time: Any
    data: _Payload
    sourceEventSeqs: Any
    surfaceOp: Any


_DECODER = msgspec.json.Decoder(_Result)


def _decoded(line: bytes) -> _Result | None:
    """None for any row but a tool result with just the usual members, in JSON that has nothing odd."""
    if not line.startswith(_START) or not is_utf8(line):  # msgspec does not check the bytes that it passes over
        return None
    try:
        return _DECODER.decode(line)
    except (msgspec.DecodeError, RecursionError):
        return None


def result_without_meta(line: bytes) -> Json | None:
    if (result := _decoded(line)) is None:
        return None
    payload = structs.asdict(result.data)
    del payload["meta"]
    return structs.asdict(result) | {"data": payload}


def result_with_raw_meta(line: bytes) -> Json | None:
    """For a row that will be written again, by `dumps_with_raw_meta`."""
    if (result := _decoded(line)) is None or not result.data.meta:
        return None
    return structs.asdict(result) | {"data": structs.asdict(result.data)}


def dumps_with_raw_meta(event: Json) -> bytes:
    return msgspec.json.encode(event) if isinstance(dig(event, "data", "meta"), Raw) else dumps(event)
