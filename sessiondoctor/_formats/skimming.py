"""Reads a long tool result without its `meta`, which only the chat uses.

For a file that was read, `meta` repeats each line as an object of its own. Building those would take a quarter of a
scan. msgspec checks that they are JSON and builds nothing, which orjson cannot do.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from sessiondoctor._codec.jsjson import is_utf8
from sessiondoctor._codec.values import Json

WORTH_SKIMMING = 2048  # bytes of a line
_START = b'{"type":"tool/result"'


@cache
def _skimmer() -> Callable[[bytes], Json | None]:
    import msgspec  # a scan of small logs ends sooner without it

    class Payload(msgspec.Struct, forbid_unknown_fields=True):
        turn: Any
        step: Any
        message: Any
        meta: msgspec.Raw = msgspec.Raw()

    class Result(msgspec.Struct, forbid_unknown_fields=True):
        type: Any
        seq: Any
        time: Any
        data: Payload
        sourceEventSeqs: Any
        surfaceOp: Any

    decode = msgspec.json.Decoder(Result).decode

    def skim(line: bytes) -> Json | None:
        try:
            result = decode(line)
        except (msgspec.DecodeError, RecursionError):
            return None
        payload = msgspec.structs.asdict(result.data)
        del payload["meta"]
        return msgspec.structs.asdict(result) | {"data": payload}

    return skim


def result_without_meta(line: bytes) -> Json | None:
    """None for any row but a tool result with just the usual members, in JSON that has nothing odd."""
    if not line.startswith(_START) or not is_utf8(line):  # msgspec does not check the bytes that it passes over
        return None
    return _skimmer()(line)
