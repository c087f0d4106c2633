"""Every member of an event that holds another event's seq. The schemas mark the same members with `x-seq`."""

from enum import Enum

from msgspec import Struct

EACH = "*"  # in a path: every item of a list


class IfLost(Enum):
    """What renumbering does with a reference whose event is gone."""

    LEAVE_OUT = "leave-out"  # the member, or the list item that holds it, is removed
    DANGLE = "dangle"  # it must stay, so it names its own row, which no check accepts; it never moves to a neighbour
    CITATIONS = "citations"  # as LEAVE_OUT, in a list that may hold [first, last] ranges
    EARLIER = "earlier"  # it means "up to here", so it moves to the event before
    WATERMARK = "watermark"  # it is never renumbered, only kept below its own row


class SeqField(Struct, frozen=True):
    event_type: str
    path: tuple[str, ...]
    if_lost: IfLost


def _field(event_type: str, path: str, if_lost: IfLost) -> SeqField:
    return SeqField(event_type, tuple(path.split(".")), if_lost)


IN_PAYLOADS = (
    _field("compaction/summary", "data.shadowedSeqs.*", IfLost.LEAVE_OUT),
    _field("compaction/summary", "data.shadowedRange.start", IfLost.DANGLE),
    _field("compaction/summary", "data.shadowedRange.end", IfLost.DANGLE),
    _field("compaction/prune", "data.shadowedSeqs.*", IfLost.LEAVE_OUT),
    _field("compaction/prune", "data.shadowedRange.start", IfLost.DANGLE),
    _field("compaction/prune", "data.shadowedRange.end", IfLost.DANGLE),
    _field("session/title", "data.messageSeqs.*", IfLost.LEAVE_OUT),
    _field("session/title-llm-request", "data.messageSeqs.*", IfLost.LEAVE_OUT),
    _field("command/done", "data.sourceEventSeq", IfLost.LEAVE_OUT),
    _field("image/offload", "data.targets.*.seq", IfLost.LEAVE_OUT),
    _field("developer/message", "data.headerSeq", IfLost.DANGLE),
    _field("session-log-deepseek/delivery-accepted", "data.throughSeq", IfLost.WATERMARK),
)
# The last decision on an action card that the model was told of. Under any other kind of source it is a plugin's own.
CARD_NOTICE = "action-cards"
IN_CARD_NOTICE = _field("user/message", "data.source.through", IfLost.EARLIER)


def in_envelope(event_type: str, span_keys: tuple[str, str], *, may_cite: bool) -> list[SeqField]:
    """What a message event has outside its payload: the range that it replaces, and the events that it cites."""
    fields = [_field(event_type, f"surfaceOp.{key}", IfLost.DANGLE) for key in span_keys]
    if may_cite:
        fields.append(_field(event_type, "sourceEventSeqs", IfLost.CITATIONS))
    return fields
