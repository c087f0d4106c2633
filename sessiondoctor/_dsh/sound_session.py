"""A session of one turn that is known to be sound. If dsh fails on it, the probe is at fault, and not a log."""

from collections.abc import Iterator
from pathlib import Path

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json
from sessiondoctor._dsh.copies import Copy
from sessiondoctor._formats import builders
from sessiondoctor._formats.format import Format
from sessiondoctor._log import Log
from sessiondoctor._paths import plain
from sessiondoctor._store.layout import folder_name, log_name, workspace_key

_ID = "session-known-to-be-sound"
_TIME = 1_700_000_000_000


def _events(log_format: Format) -> Iterator[Json]:
    place, words = {"turn": 1, "step": 1}, [builders.text_block("Hello")]
    yield builders.boundary("turn/start", 1)
    yield builders.boundary("step/start", 1, 1)
    if log_format.has_system_messages:
        yield builders.system_message(log_format, place, "system")
    prompt = {"id": "prompt", "role": "user", "content": words, "source": {"kind": "user"}}
    yield builders.message_event("user/message", prompt)
    yield builders.reply(log_format, place, "reply", {"provider": "deepseek-official", "model": "any"}, words)
    yield builders.boundary("step/end", 1, 1)
    yield {"type": "turn/end", "data": {"turn": 1, "reason": {"kind": "completed"}}}


def sound_session(log_format: Format, workspace: Path, *, compressed: bool) -> Copy:
    header: Json = {"type": "session", "version": log_format.number, "id": _ID, "createdAt": _TIME}
    header |= {"delegationDepth": 0, "cwd": plain(workspace)}
    header |= {} if log_format.has_seed_length else {"isSeeded": False}
    lines = [dumps(builders.stamped(event, seq, _TIME)) for seq, event in enumerate(_events(log_format))]
    data = Log.new(header, lines).encode(compressed=compressed)
    folder = Path(workspace_key(header["cwd"]), folder_name(_ID))
    return Copy(_ID, folder, {log_name(log_format.number, compressed): data}, compressed, len(data), None, None)
