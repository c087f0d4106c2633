"""What any event says about itself, whatever its format."""

from collections.abc import Iterable, Iterator, Sequence

from sessiondoctor._codec.jsjson import dumps, loads_object
from sessiondoctor._codec.values import MALFORMED, Json, count, dig, string
from sessiondoctor._formats.builders import (
    FORKED_ID,
    NOT_STARTED,
    NOT_STARTED_TEXT,
    OUTCOME_UNKNOWN,
    OUTCOME_UNKNOWN_TEXT,
)
from sessiondoctor._formats.messages import texts_in
from sessiondoctor._formats.vocabulary import DELIVERY, PACKED, PERMISSIONS

# A session that lacks these settings gets them when it is opened, and its upgrade lists its subagents.
_ADDED_UNASKED = (*PERMISSIONS, "subagent/catalog", DELIVERY)


def lines_of_type(lines: Iterable[bytes], *kinds: str) -> Iterator[tuple[bytes, Json]]:
    """The rows of these types, each with its event. The others are not parsed."""
    needles = [f'"{kind}"'.encode() for kind in kinds]
    for line in lines:
        # dsh writes the type first; only a row that someone else wrote needs searching whole.
        start = line[:40] if line.startswith(b'{"type":') else line
        if any(needle in start for needle in needles) and (event := loads_object(line)) and event.get("type") in kinds:
            yield line, event


def events_of_type(lines: Iterable[bytes], *kinds: str) -> Iterator[Json]:
    return (event for _, event in lines_of_type(lines, *kinds))


def seq_key(kind: object) -> str:
    return "seq0" if isinstance(kind, str) and kind in PACKED else "seq"


def first_time(event: Json) -> int | None:
    return count(event.get("time0", event.get("time")))


def last_time(event: Json) -> int | None:
    try:
        return count(event["time0"] + sum(event["data"]["dt"]) if "time0" in event else event["time"])
    except MALFORMED:
        return None


def is_replacement(event: Json) -> bool:
    return isinstance(event.get("surfaceOp"), dict)


def retry_chain(data: Json) -> bytes:
    """What the retries of one request have in common."""
    return dumps([data.get(key) for key in ("turn", "step", "provider", "policyKey")])


def parent_in_markers(lines: Sequence[bytes], own_id: str) -> str | None:
    """The session that a fork's last inherited upload marker names. Up to 0.2.1 its header must then name a parent."""
    events = (loads_object(line) or {} for line in reversed(lines) if DELIVERY.encode() in line)
    named = (string(dig(event, "data", "sessionId")) for event in events if event.get("type") == DELIVERY)
    return next((name for name in named if name and name != own_id), None)


def is_stand_in(event: Json) -> bool:
    """Whether it is a result that dsh made up for an open call, and holds no words but dsh's."""
    if dig(event, "data", "error", "code") not in (NOT_STARTED["code"], OUTCOME_UNKNOWN["code"]):
        return False
    message = event["data"].get("message", event["data"])
    if str(dig(message, "id")).startswith(FORKED_ID):
        return True
    return set(texts_in(dig(message, "content"))) <= {NOT_STARTED_TEXT, OUTCOME_UNKNOWN_TEXT}


def is_written_on_opening(event: Json) -> bool:
    """Whether dsh writes it by itself when it opens a session: closers for an open turn, and a resume marker."""
    match event.get("type"):
        case "session/end-seed":
            return not dig(event, "data", "inherited")
        case "turn/end":
            return bool(dig(event, "data", "reason", "kind") == "interrupted")
        case "tool/result":
            return is_stand_in(event)
        case kind:
            return kind == "step/end"


def needs_no_user(event: Json | None) -> bool:
    return event is not None and (is_written_on_opening(event) or event.get("type") in _ADDED_UNASKED)
