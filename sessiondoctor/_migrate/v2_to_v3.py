"""v2 to v3: the system prompt leaves the request header and becomes the first message; `code` becomes `ptc`."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json, dig
from sessiondoctor._edit.editor import cover
from sessiondoctor._formats.builders import stamped, system_message
from sessiondoctor._formats.catalog import Child
from sessiondoctor._formats.format import V2, V3
from sessiondoctor._formats.messages import is_from_plugin, messages_in
from sessiondoctor._formats.references import Renumbering, remap


class _SystemPrompt:
    def __init__(self, session_id: str) -> None:
        self._session_id = session_id
        self._head: int | None = None
        self._written = ""
        self.wanted = ""
        self.step: Json | None = None

    def message(self, anchor: Json, seq: int) -> Json | None:
        """The system message that is due here, if any. One that falls outside a step waits for the next."""
        if self.step is None or (self._head is not None and self.wanted == self._written):
            return None
        # dsh derives the id from these parts, and ours must be the same.
        identity = dumps(["session-format-v2-to-v3", self._session_id, anchor["seq"], anchor["type"]])
        message_id = "v2-to-v3-system-" + hashlib.sha256(identity).hexdigest()
        event = stamped(system_message(V3, self.step, message_id, self.wanted), seq, anchor["time"])
        if self._head is not None:
            cover(event, V3, [self._head])
        self._head, self._written = seq, self.wanted
        return event


def _rename(event: Json) -> None:
    kind, data = event["type"], event["data"]
    if isinstance(operation := event.get("surfaceOp"), dict):
        event["surfaceOp"] = {"op": "replace", "startSeq": operation["start"], "endSeq": operation["end"]}
    if kind in ("tool/code-dispatch", "tool/code-dispatch-start"):
        event["type"] = kind.replace("code", "ptc")
    elif kind == "agent-preset/selected" and dig(data, "agentPreset") == "code":
        data["agentPreset"] = "ptc"
    for message in messages_in(event):
        if is_from_plugin(message.get("source"), "tools-code-mode", V2):
            message["source"]["plugin"] = "tools-ptc"


def header(old: Json) -> Json:
    return old | {"agentPreset": "ptc"} if old.get("agentPreset") == "code" else old


def events(old_header: Json, old_events: Iterable[Json], children: Sequence[Child]) -> Iterator[Json]:
    prompt, moves, seq = _SystemPrompt(old_header["id"]), Renumbering(), 0
    for event in old_events:
        kind, data = event["type"], event["data"]
        anchor = {"type": kind, "seq": int(event["seq"]), "time": event["time"]}
        if kind == "request/header":
            system = data["header"].pop("system", "")
            prompt.wanted = system if isinstance(system, str) else ""
            for key, empty in ("tools", []), ("adapterDefaults", {}):
                if data["header"].get(key) == empty:
                    del data["header"][key]
            if message := prompt.message(anchor, seq):
                yield message
                seq += 1
        moves.add(anchor["seq"], seq)
        event["seq"] = seq
        seq += 1
        remap(event, V2, moves, pack=True)
        _rename(event)
        yield event
        if kind in ("step/end", "turn/end"):
            prompt.step = None
        elif kind == "step/start":
            prompt.step = {"turn": data["turn"], "step": data["step"]}
            if message := prompt.message(anchor, seq):
                yield message
                seq += 1
