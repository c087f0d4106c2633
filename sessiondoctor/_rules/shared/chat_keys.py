"""Where dsh's web chat stops drawing a log that the back end takes.

The client gathers rows under keys: a turn, a step, a call, and so on. Up to 0.1.5 it throws if a key starts twice,
and every release throws if a key starts after one of its updates. Later rows are then never drawn.
"""

from collections.abc import Iterator
from typing import Literal

from sessiondoctor._codec.values import Json
from sessiondoctor._formats.messages import answered_id
from sessiondoctor._formats.vocabulary import DISPATCHES
from sessiondoctor._rules.fault import HARMLESS, LOSES_HISTORY, Impact
from sessiondoctor._rules.views.exam import Exam

Family = Literal["turn", "step", "call", "command", "retry", "compaction"]
_IN_A_STEP = ("step/start", "step/end", "assistant/message", "llm/retry")
_IN_A_TURN = (*_IN_A_STEP, "turn/start", "turn/end", "tool/call", "tool/result")
_COMPACTION = ("compaction/start", "compaction/summary", "compaction/end")
_OTHERS = ("llm/retry-started", "command/run", "command/done")


def _keys(event: Json) -> Iterator[tuple[Family, object, bool]]:
    """Each key that a row belongs to, and whether it starts the key."""
    kind, data = event["type"], event["data"]
    if kind in _IN_A_TURN:
        yield "turn", data.get("turn"), kind == "turn/start"
    if kind in _IN_A_STEP:
        yield "step", (data.get("turn"), data.get("step")), kind == "step/start"
    if kind in ("tool/call", "tool/result"):
        yield "call", answered_id(event), kind == "tool/call"
    elif kind in DISPATCHES:
        yield "call", data.get("rootCallId"), False
    elif kind.startswith("llm/"):
        yield "retry", data.get("retryId"), kind == "llm/retry" and data.get("retry") == 1
    elif kind.startswith("command/"):
        yield "command", data.get("commandId"), kind == "command/run"
    elif kind in _COMPACTION:
        yield "compaction", data.get("compactionId"), kind == "compaction/start"
        yield "command", data.get("sourceCommandId"), False


def _clashing_families(exam: Exam) -> set[Family]:
    seen: set[tuple[Family, str]] = set()
    clashing: set[Family] = set()
    for row in exam.of_kind(*_IN_A_TURN, *_COMPACTION, *_OTHERS, *DISPATCHES):
        event = exam.current_event(row)
        if not isinstance(event.get("data"), dict):
            continue
        for family, key, is_start in _keys(event):
            if is_start and (family, str(key)) in seen:
                clashing.add(family)
            seen.add((family, str(key)))
    return clashing


def impact_if_chat_stops(exam: Exam, *families: Family) -> Impact:
    """For faults that newer releases refuse outright. It reads many rows, so ask only once there is a fault."""
    if exam.format.checks_lifecycles or exam.shared(_clashing_families).isdisjoint(families):
        return HARMLESS
    return LOSES_HISTORY
