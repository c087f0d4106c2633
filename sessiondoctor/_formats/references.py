"""Every field that holds another event's seq, and how it follows when events are renumbered."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Any

from sessiondoctor._formats import citations
from sessiondoctor._formats.builders import FORKED_ID, NOT_STARTED
from sessiondoctor._formats.citations import Span
from sessiondoctor._formats.vocabulary import DELIVERY, span_keys
from sessiondoctor._log import Json, count, dig, objects

SHADOWING = ("compaction/summary", "compaction/prune", "compact/summary", "compact/prune")
_SEQ_LISTS = dict.fromkeys(SHADOWING, "shadowedSeqs") | dict.fromkeys(
    ("session/title", "session/title-llm-request"), "messageSeqs"
)
REFERRING_TYPES = frozenset({*_SEQ_LISTS, "command/done", "image/offload", "developer/message", DELIVERY})
_SUFFIX = re.compile(r"(?<=-)[0-9]{1,15}\Z")


class Renumbering:
    """Old seqs to new ones, kept as runs. A seq outside every run belongs to an event that is gone."""

    def __init__(self, runs: Iterable[tuple[int, int, int]] = ()) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []
        self._shifts: list[int] = []
        for run in sorted(runs):
            self.add(*run)

    def add(self, old: int, new: int, width: int = 1) -> None:
        if self._ends and self._ends[-1] == old and self._shifts[-1] == new - old:
            self._ends[-1] += width
        elif width:
            run = bisect_right(self._starts, old)
            self._starts.insert(run, old)
            self._ends.insert(run, old + width)
            self._shifts.insert(run, new - old)

    def find(self, old: int) -> int | None:
        run = bisect_right(self._starts, old) - 1
        return old + self._shifts[run] if run >= 0 and old < self._ends[run] else None

    def at_or_after(self, old: int) -> int:
        run = bisect_right(self._ends, old)
        if run == len(self._ends):
            return self._ends[-1] + self._shifts[-1] if run else 0
        return max(old, self._starts[run]) + self._shifts[run]

    def spans(self, cited: list[Span]) -> Iterator[Span]:
        for first, last in cited:
            for run in range(bisect_right(self._ends, first), bisect_right(self._starts, last)):
                shift = self._shifts[run]
                yield max(first, self._starts[run]) + shift, min(last, self._ends[run] - 1) + shift


def _follow(holder: Any, key: str, moves: Renumbering) -> None:
    if (old := count(dig(holder, key))) is not None:
        holder[key] = moves.at_or_after(old)


def _survives(seq: Any, moves: Renumbering) -> bool:
    old = count(seq)
    return old is None or moves.find(old) is not None


def remap_citations(event: Json, moves: Renumbering, *, ranges: bool) -> None:
    cited = event["sourceEventSeqs"]
    found = list(moves.spans(citations.spans(cited)))
    if found or event.get("type") == "assistant/message":
        in_order = sorted(found) if citations.has_range(cited) else found
        event["sourceEventSeqs"] = citations.written(in_order, ranges=ranges)
    else:
        del event["sourceEventSeqs"]


def remap(event: Json, version: int, moves: Renumbering, *, pack: bool = False) -> None:
    """Rewrite the references of an event that already has its new seq. Those to lost events go."""
    if "sourceEventSeqs" in event:
        remap_citations(event, moves, ranges=pack or citations.has_range(event["sourceEventSeqs"]))
    if isinstance(event.get("surfaceOp"), dict):
        for key in span_keys(version):
            _follow(event["surfaceOp"], key, moves)
    if str(event.get("type")) in REFERRING_TYPES and isinstance(event.get("data"), dict):
        _remap_payload(event["type"], event["data"], moves)


def _remap_payload(kind: str, data: Json, moves: Renumbering) -> None:
    if kind in _SEQ_LISTS and isinstance(seqs := data.get(_SEQ_LISTS[kind]), list):
        kept = (seq for seq in seqs if _survives(seq, moves))
        data[_SEQ_LISTS[kind]] = [seq if count(seq) is None else moves.find(int(seq)) for seq in kept]
    if kind in SHADOWING:
        _follow(data.get("shadowedRange"), "start", moves)
        _follow(data.get("shadowedRange"), "end", moves)
    elif kind == "command/done":
        if not _survives(data.get("sourceEventSeq"), moves):
            del data["sourceEventSeq"]
        _follow(data, "sourceEventSeq", moves)
    elif kind == "developer/message":
        _follow(data, "headerSeq", moves)
    elif kind == "image/offload" and isinstance(data.get("targets"), list):
        data["targets"] = [target for target in data["targets"] if _survives(dig(target, "seq"), moves)]
        for target in objects(data["targets"]):
            _follow(target, "seq", moves)


def remap_in_place(event: Json, version: int, moves: Renumbering) -> None:
    """`remap`, and what only changes when a log keeps its format."""
    remap(event, version, moves)
    data = event.get("data")
    if event.get("type") == DELIVERY and (through := count(dig(data, "throughSeq"))) is not None:
        # Left low, some events are uploaded again; moved up, they would be skipped.
        event["data"]["throughSeq"] = min(through, max(event["seq"] - 1, 0))
    if version == 4 and dig(data, "error", "code") == NOT_STARTED["code"]:
        message_id = dig(data, "message", "id")
        if isinstance(message_id, str) and message_id.startswith(FORKED_ID):
            event["data"]["message"]["id"] = _SUFFIX.sub(lambda old: str(moves.at_or_after(int(old[0]))), message_id)


def without_numbering(event: Json) -> Json:
    """What is left of an event once all that renumbering can change is taken out."""
    rest = {key: value for key, value in event.items() if key not in ("seq", "seq0", "sourceEventSeqs")}
    if isinstance(rest.get("surfaceOp"), dict):
        rest["surfaceOp"] = "replace"
    if str(event.get("type")) in REFERRING_TYPES and isinstance(event.get("data"), dict):
        numbered = {*_SEQ_LISTS.values(), "shadowedRange", "sourceEventSeq", "headerSeq", "throughSeq", "targets"}
        rest["data"] = {key: value for key, value in event["data"].items() if key not in numbered}
    return rest
