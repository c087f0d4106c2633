"""Brings the shapes of early v0 up to date, as dsh does when it reads or converts them."""

from typing import Any

from sessiondoctor._codec.values import Json, count, dig
from sessiondoctor._formats import schemas
from sessiondoctor._formats.events import retry_chain
from sessiondoctor._formats.format import V0
from sessiondoctor._formats.messages import is_from_plugin, message_of
from sessiondoctor._formats.vocabulary import EARLY_COMPACTION

_RESHAPED = frozenset(
    {"user/message", "assistant/message", "tool/result", "steering/message", "turn/start", "turn/end", "request/header"}
)
_COMPACTION_STEPS = ("compaction/summary", "compaction/end")
AFFECTED = _RESHAPED | EARLY_COMPACTION | {"llm/retry", "compaction/start", *_COMPACTION_STEPS, "session/end-seed"}


def _current_reason(reason: Json) -> Json:
    if reason["kind"] != "error":
        return {"kind": "aborted", "reason": {"kind": "legacy" if reason["kind"] == "aborted" else "disposed"}}
    failure = reason.get("failure") or {"message": reason["message"], "code": reason.get("code", "UNKNOWN")}
    return {"kind": "error", "error": failure}


class Moderniser:
    """Give it a log's events in order; it changes them in place."""

    def __init__(self, session_id: Any) -> None:
        self._session_id = session_id
        self._result_ids: dict[int | None, Any] = {}
        self._retry_ids: dict[bytes, Any] = {}
        self._compaction_id: Any = None

    def __call__(self, event: Json) -> None:
        if not isinstance(event.get("data"), dict):
            return
        if event["type"] in _RESHAPED and schemas.conforms("session", V0, "early:" + event["type"], event):
            self._reshape(event, event["data"])
        elif event["type"] in EARLY_COMPACTION:
            event["type"] = event["type"].replace("compact/", "compaction/")
        self._identify(event, event["data"])

    def _id(self, what: str, event: Json) -> str:
        return f"legacy-{what}:{self._session_id}:{count(event.get('seq'))}"

    def _reshape(self, event: Json, data: Json) -> None:
        minted = self._id("message", event)
        match event["type"]:
            case "turn/start":
                del data["trigger"]
            case "turn/end":
                data["reason"] = _current_reason(data["reason"])
            case "request/header":
                del data["header"]["messagePrefix"]
            case "user/message":
                data.update(id=minted, role="user")
            case "steering/message":
                del data["turn"]
                event.update(type="user/message", data=data.get("message", {**data, "id": minted, "role": "user"}))
            case "assistant/message":
                source = {**data.pop("provenance"), "kind": "model"}
                data["message"] = {"id": minted, "role": "assistant", "content": data.pop("content"), "source": source}
            case "tool/result":
                call_id = data.pop("callId")
                body = {"toolCallId": call_id, "content": data.pop("content"), "isError": data.pop("isError")}
                replaced = count(dig(event, "surfaceOp", "start"))
                data["message"] = {
                    "id": minted if replaced is None else self._result_ids.get(replaced),
                    "role": "user",
                    "content": [{"type": "tool-result", **body}],
                    "source": {"kind": "tool", "callId": call_id},
                }

    def _identify(self, event: Json, data: Json) -> None:
        """Retries and compactions had no ids at first."""
        kind = event["type"]
        if kind == "tool/result":
            self._result_ids[count(event.get("seq"))] = dig(message_of(event), "id")
        elif kind == "llm/retry":
            chain = retry_chain(data)
            self._retry_ids[chain] = data.setdefault("retryId", self._retry_ids.get(chain, self._id("retry", event)))
        elif kind == "compaction/start":
            self._compaction_id = data.setdefault("compactionId", self._id("compaction", event))
        elif self._compaction_id is not None:
            if kind in _COMPACTION_STEPS:
                data.setdefault("compactionId", self._compaction_id)
            elif kind == "user/message" and is_from_plugin(data.get("source"), "compact", V0):
                data["source"].setdefault("compactionId", self._compaction_id)
            if kind in ("compaction/end", "session/end-seed"):
                self._compaction_id = None
