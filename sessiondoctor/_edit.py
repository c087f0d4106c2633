"""Applies edits to a log, renumbers it, and keeps every reference true.

Edits name rows and seqs of the log as it was. A row that needs no change keeps its bytes.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from sessiondoctor._codec.jsjson import dumps, loads
from sessiondoctor._formats import citations
from sessiondoctor._formats.builders import stamped
from sessiondoctor._formats.references import REFERRING_TYPES, SHADOWING, Renumbering, remap_in_place
from sessiondoctor._formats.vocabulary import PACKED, message_types, span_keys
from sessiondoctor._log import MALFORMED, Json, Log, count
from sessiondoctor._replay.replay import Replay


@dataclass(frozen=True, eq=False)
class Insert:
    """`owner` is the reply that a new result answers: whatever replaces the reply must replace the result too."""

    before: int
    event: Json | Callable[[int], Json]
    owner: int | None = None


class Move(NamedTuple):
    row: int
    before: int
    owner: int | None = None


class Drop(NamedTuple):
    row: int


class Replace(NamedTuple):
    row: int
    event: Json


class SetHeader(NamedTuple):
    header: Json


class Rebuild(NamedTuple):
    """A whole new log, for cures that come before seqs can be trusted. `branch` is a second session split off."""

    log: Log
    branch: Log | None = None


Edit = Insert | Move | Drop | Replace | SetHeader | Rebuild
_Entry = int | Insert

_LEADING_SEQ = re.compile(rb'\{"type":"[^"\\]*","seq0?":(\d+),')
_TRAILING_CITATION = re.compile(rb',"sourceEventSeqs":\[(\d+)\](?:,"surfaceOp":"append")?\}\r?')


class EditRefused(Exception):
    """The edit would leave a reference with nothing to refer to."""


def seq_key(kind: object) -> str:
    return "seq0" if isinstance(kind, str) and kind in PACKED else "seq"


def cover(event: Json, version: int, span: list[int]) -> None:
    """Make a replacement or a compaction record cover exactly these seqs."""
    if event["type"] in SHADOWING:
        event["data"].update(shadowedRange={"start": span[0], "end": span[-1]}, shadowedSeqs=span)
        return
    event["surfaceOp"] = {"op": "replace", **dict(zip(span_keys(version), (span[0], span[-1]), strict=True))}
    before = event.get("sourceEventSeqs")
    cited, covered = citations.expand(citations.spans(before)), set(span)
    if not covered.issubset(cited):
        ranges = citations.has_range(before)
        cited = [seq for seq in cited if seq not in covered] + span
        in_order = sorted(cited) if ranges else cited
        event["sourceEventSeqs"] = citations.written([(seq, seq) for seq in in_order], ranges=ranges)


def renumbered(event: Json, version: int, seq: int, moves: Renumbering) -> Json:
    event[seq_key(event.get("type"))] = seq
    remap_in_place(event, version, moves)
    return event


class _Editor:
    def __init__(self, replay: Replay, edits: Iterable[Edit]) -> None:
        self.replay, self.log = replay, replay.log
        self.header = self.log.header
        self.arrivals: dict[int, list[_Entry]] = defaultdict(list)
        self.departed: set[int] = set()
        self.dropped: set[int] = set()
        self.replaced: dict[int, Json] = {}
        self.owners: dict[_Entry, int | None] = {}
        for edit in edits:
            self._note(edit)
        self.order: list[_Entry] = []
        for row in range(len(self.log.lines) + 1):
            self.order += self.arrivals.get(row, ())
            if row < len(self.log.lines) and row not in self.departed:
                self.order.append(row)
        self.seqs: dict[_Entry, int] = {}
        self.total = 0
        for entry in self.order:
            self.seqs[entry] = self.total
            self.total += replay.width(entry) if isinstance(entry, int) else 1
        rows = (entry for entry in self.order if isinstance(entry, int))
        self.moves = Renumbering((replay.seqs[row], self.seqs[row], replay.width(row)) for row in rows)
        self.spans = self._refold() if replay.surface.spans and (self.arrivals or self.dropped) else {}
        self.parsed = {*self.replaced, *replay.surface.replacing, *replay.calls.coded_not_started}

    def _note(self, edit: Edit) -> None:
        match edit:
            case Insert(before, _, owner):
                self.arrivals[before].append(edit)
                self.owners[edit] = owner
            case Move(row, before, owner):
                self.arrivals[before].append(row)
                self.departed.add(row)
                self.owners[row] = owner
            case Drop(row):
                self.departed.add(row)
                self.dropped.add(row)
            case Replace(row, event):
                self.replaced[row] = event
            case SetHeader(header):
                self.header = header

    def _built(self, insert: Insert) -> Json:
        return insert.event(self.seqs[insert]) if callable(insert.event) else dict(insert.event)

    def _kind(self, entry: _Entry) -> str:
        if isinstance(entry, Insert):
            return str(self._built(entry)["type"])
        return str(self.replaced[entry].get("type")) if entry in self.replaced else self.replay.kinds[entry]

    def _refold(self) -> dict[int, list[int]]:
        """The new span of each replacement and compaction record whose nodes are no longer the same."""
        nodes: list[_Entry] = []
        changed: dict[int, list[int]] = {}
        messages = message_types(self.log.version)
        for entry in self.order:
            kind = self._kind(entry)
            if isinstance(entry, int) and (was := self.replay.surface.spans.get(entry)):
                span = self._widened(nodes, was)
                if nodes[span] != was:
                    changed[entry] = [self.seqs[node] for node in nodes[span]]
                if kind in messages:
                    nodes[span] = [entry]
            elif kind in messages:
                nodes.append(entry)
        return changed

    def _widened(self, nodes: list[_Entry], was: list[int]) -> slice:
        anchors = [row for row in was if row not in self.departed] or [row for row in was if row not in self.dropped]
        try:
            start, stop = nodes.index(anchors[0]), nodes.index(anchors[-1]) + 1
        except (IndexError, ValueError):
            raise EditRefused from None
        covered = set(was)
        while stop < len(nodes) and self.owners.get(nodes[stop]) in covered:
            stop += 1
        return slice(start, stop)

    def _spliced(self, row: int) -> bytes | None:
        """Renumber a row in its bytes, if it is laid out as dsh writes it and cites at most one event."""
        line = self.log.lines[row]
        own = _LEADING_SEQ.match(line)
        if not own or row in self.parsed or self.replay.kinds[row] in REFERRING_TYPES:
            return None
        view = memoryview(line)
        parts: list[bytes | memoryview] = [view[: own.start(1)], b"%d" % self.seqs[row], view[own.end(1) :]]
        if (at := line.rfind(b'"sourceEventSeqs"')) >= 0:
            cited = _TRAILING_CITATION.fullmatch(line, at - 1)
            if not cited or (seq := self.moves.find(int(cited[1]))) is None:
                return None
            parts[2:] = view[own.end(1) : cited.start(1)], b"%d" % seq, view[cited.end(1) :]
        spliced = b"".join(parts)
        return line if spliced == line else spliced

    def _row(self, row: int) -> bytes:
        if spliced := self._spliced(row):
            return spliced
        event = self.replaced.get(row) or self.log.event(row)
        renumbered(event, self.log.version, self.seqs[row], self.moves)
        if row in self.spans:
            cover(event, self.log.version, self.spans[row])
        line = dumps(event)
        return self.log.lines[row] if line == dumps(self.log.event(row)) else line

    def _new_row(self, insert: Insert, previous: bytes | None) -> bytes:
        time = (last_time(loads(previous)) if previous else None) or self.header["createdAt"]
        event = stamped(self._built(insert), self.seqs[insert], time)
        return dumps(renumbered(event, self.log.version, self.seqs[insert], self.moves))

    def result(self) -> Log:
        lines: list[bytes] = []
        origins: list[int] = []
        for entry in self.order:
            if isinstance(entry, int):
                lines.append(self._row(entry))
                origins.append(self.log.origins[entry])
            else:
                lines.append(self._new_row(entry, lines[-1] if lines else None))
                origins.append(-abs(origins[-1]) if origins else -1)
        header = self.header
        if cut := count(header.get("seedLength")):
            header = {**header, "seedLength": min(self.moves.at_or_after(cut), self.total)}
        return Log(self.log.header_line if header == self.log.header else dumps(header), header, lines, origins)


def last_time(event: Json) -> int | None:
    try:
        return count(event["time0"] + sum(event["data"]["dt"]) if "time0" in event else event["time"])
    except MALFORMED:
        return None


def apply(replay: Replay, edits: Iterable[Edit]) -> Log:
    """The log's seqs must ascend; where they skip, the gaps are closed."""
    return _Editor(replay, edits).result()
