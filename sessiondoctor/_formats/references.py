"""Makes the members that seq_fields.py declares follow their events when a log is renumbered."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from functools import cache
from typing import Any

from sessiondoctor._codec.values import Json, count, dig
from sessiondoctor._formats import citations, seq_fields
from sessiondoctor._formats.builders import FORKED_ID, NOT_STARTED
from sessiondoctor._formats.citations import Span
from sessiondoctor._formats.format import Format
from sessiondoctor._formats.seq_fields import CARD_NOTICE, EACH, IN_CARD_NOTICE, IfLost, SeqField
from sessiondoctor._formats.vocabulary import EARLY_COMPACTION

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

    def below(self, old: int) -> "Renumbering":
        """A copy that knows only the seqs before this one."""
        runs = zip(self._starts, self._ends, self._shifts, strict=True)
        return Renumbering((start, start + shift, min(end, old) - start) for start, end, shift in runs if start < old)

    def find(self, old: int) -> int | None:
        run = bisect_right(self._starts, old) - 1
        return old + self._shifts[run] if run >= 0 and old < self._ends[run] else None

    def at_or_after(self, old: int) -> int:
        run = bisect_right(self._ends, old)
        if run == len(self._ends):
            return self._ends[-1] + self._shifts[-1] if run else 0
        return max(old, self._starts[run]) + self._shifts[run]

    def at_or_before(self, old: int) -> int:
        run = bisect_right(self._starts, old) - 1
        return min(old, self._ends[run] - 1) + self._shifts[run] if run >= 0 else 0

    def spans(self, cited: list[Span]) -> Iterator[Span]:
        for first, last in cited:
            for run in range(bisect_right(self._ends, first), bisect_right(self._starts, last)):
                shift = self._shifts[run]
                yield max(first, self._starts[run]) + shift, min(last, self._ends[run] - 1) + shift


@cache
def payload_fields(kind: str) -> tuple[SeqField, ...]:
    current = kind.replace("compact/", "compaction/") if kind in EARLY_COMPACTION else kind
    return tuple(field for field in seq_fields.IN_PAYLOADS if field.event_type == current)


def _is_card_notice(event: Json) -> bool:
    return event.get("type") == IN_CARD_NOTICE.event_type and dig(event, "data", "source", "kind") == CARD_NOTICE


def _rewrite(holder: Any, path: tuple[str, ...], new_seq: Callable[[int], int | None]) -> bool:
    """Replace each seq at a path. None takes a seq out, with the list item that holds it; then this returns False."""
    key, rest = path[0], path[1:]
    if key == EACH:
        if isinstance(holder, list):
            boxes = [{"item": item} for item in holder]
            holder[:] = [box["item"] for box in boxes if _rewrite(box, ("item", *rest), new_seq)]
        return True
    if not isinstance(holder, dict) or key not in holder:
        return True
    if rest:
        return _rewrite(holder[key], rest, new_seq)
    if (old := count(holder[key])) is None:
        return True
    if (new := new_seq(old)) is None:
        del holder[key]
        return False
    holder[key] = new
    return True


def _remap_citations(event: Json, moves: Renumbering, *, pack: bool) -> None:
    cited = event["sourceEventSeqs"]
    found = list(moves.spans(citations.spans(cited)))
    if not found and event.get("type") != "assistant/message":
        del event["sourceEventSeqs"]
    elif citations.has_range(cited):
        event["sourceEventSeqs"] = citations.written(sorted(found), ranges=True)
    else:
        event["sourceEventSeqs"] = citations.written(found, ranges=pack)


def _references(event: Json, log_format: Format) -> list[SeqField]:
    """A plugin's row may use the envelope's members too, so those are looked for in every row."""
    fields = list(payload_fields(str(event.get("type"))))
    if isinstance(event.get("surfaceOp"), dict):
        fields += seq_fields.in_envelope(str(event.get("type")), log_format.span_keys, may_cite=False)
    return fields


def remap(event: Json, log_format: Format, moves: Renumbering, *, pack: bool = False) -> None:
    """Rewrite the references of an event that already has its new seq. `pack` writes citations as ranges."""

    def own_seq_if_lost(old: int) -> int | None:
        new = moves.find(old)
        return event.get("seq") if new is None else new

    if "sourceEventSeqs" in event:
        _remap_citations(event, moves, pack=pack)
    for field in _references(event, log_format):
        if field.if_lost is IfLost.LEAVE_OUT:
            _rewrite(event, field.path, moves.find)
        elif field.if_lost is IfLost.DANGLE:
            _rewrite(event, field.path, own_seq_if_lost)


def remap_in_place(event: Json, log_format: Format, moves: Renumbering) -> None:
    """`remap`, and what only changes when a log keeps its format."""
    remap(event, log_format, moves)
    for field in payload_fields(str(event.get("type"))):
        if field.if_lost is IfLost.WATERMARK:
            # Left low, some events are uploaded again; moved up, they would be skipped.
            _rewrite(event, field.path, lambda through: min(through, max(event["seq"] - 1, 0)))
    if log_format.has_later_shapes and _is_card_notice(event):
        _rewrite(event, IN_CARD_NOTICE.path, moves.at_or_before)
    if log_format.has_fork_results and dig(event, "data", "error", "code") == NOT_STARTED["code"]:
        message_id = dig(event, "data", "message", "id")
        if isinstance(message_id, str) and message_id.startswith(FORKED_ID):
            event["data"]["message"]["id"] = _SUFFIX.sub(lambda old: str(moves.at_or_after(int(old[0]))), message_id)


def without_numbering(event: Json) -> Json:
    """What is left of an event once all that renumbering can change is taken out."""
    rest = {key: value for key, value in event.items() if key not in ("seq", "seq0", "sourceEventSeqs")}
    if isinstance(rest.get("surfaceOp"), dict):
        rest["surfaceOp"] = "replace"
    if fields := (IN_CARD_NOTICE,) if _is_card_notice(event) else payload_fields(str(event.get("type"))):
        rest = deepcopy(rest)
        for field in fields:
            _rewrite(rest, field.path, lambda seq: None)
    return rest
