"""Applies edits to a log, renumbers it, and keeps every reference true.

A row that needs no change keeps its bytes.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from sessiondoctor._codec.jsjson import dumps, loads
from sessiondoctor._codec.pages import gathered
from sessiondoctor._codec.values import Json, count
from sessiondoctor._edit.edits import Drop, Edit, Insert, Move, Replace, SetHeader
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats import citations
from sessiondoctor._formats.builders import stamped
from sessiondoctor._formats.events import last_time, seq_key
from sessiondoctor._formats.format import Format
from sessiondoctor._formats.references import Renumbering, payload_fields, remap_in_place
from sessiondoctor._formats.vocabulary import SHADOWING
from sessiondoctor._language import tr
from sessiondoctor._log import Log
from sessiondoctor._replay.replay import Replay

_Entry = int | Insert

_LEADING_SEQ = re.compile(rb'\{"type":"[^"\\]*","seq0?":(\d+),')
_TRAILING_CITATION = re.compile(rb',"sourceEventSeqs":\[(\d+)\](?:,"surfaceOp":"append")?\}\r?')


def cover(event: Json, log_format: Format, span: list[int]) -> None:
    """Make a replacement or a compaction record cover exactly these seqs."""
    if event["type"] in SHADOWING:
        event["data"].update(shadowedRange={"start": span[0], "end": span[-1]}, shadowedSeqs=span)
        return
    event["surfaceOp"] = {"op": "replace", **dict(zip(log_format.span_keys, (span[0], span[-1]), strict=True))}
    before = event.get("sourceEventSeqs")
    cited, covered = citations.expand(citations.spans(before)), set(span)
    if not covered.issubset(cited):
        ranges = citations.has_range(before)
        cited = [seq for seq in cited if seq not in covered] + span
        in_order = sorted(cited) if ranges else cited
        event["sourceEventSeqs"] = citations.written([(seq, seq) for seq in in_order], ranges=ranges)


def renumbered(event: Json, log_format: Format, seq: int, moves: Renumbering) -> Json:
    event[seq_key(event.get("type"))] = seq
    remap_in_place(event, log_format, moves)
    return event


class _Editor:
    def __init__(self, replay: Replay, edits: Iterable[Edit]) -> None:
        self.replay, self.log = replay, replay.log
        self.header = self.log.header
        self.placed_before: dict[int, list[_Entry]] = defaultdict(list)
        self.departed: set[int] = set()
        self.dropped: set[int] = set()
        self.replaced: dict[int, Json] = {}
        self.owners: dict[_Entry, int | None] = {}
        for edit in edits:
            self._note(edit)
        self.order: list[_Entry] = []
        for row in range(len(self.log.lines) + 1):
            self.order += self.placed_before.get(row, ())
            if row < len(self.log.lines) and row not in self.departed:
                self.order.append(row)
        self.seqs: dict[_Entry, int] = {}
        self.total = 0
        for entry in self.order:
            self.seqs[entry] = self.total
            self.total += replay.width(entry) if isinstance(entry, int) else 1
        rows = (entry for entry in self.order if isinstance(entry, int))
        self.moves = Renumbering((replay.seqs[row], self.seqs[row], replay.width(row)) for row in rows)
        self.spans = self._refold() if replay.surface.spans and (self.placed_before or self.dropped) else {}
        self.parsed = {*self.replaced, *replay.surface.replacing, *replay.calls.coded_not_started}
        self.parsed |= replay.surface.card_notices

    def _note(self, edit: Edit) -> None:
        match edit:
            case Insert(before, _, owner):
                self.placed_before[before].append(edit)
                self.owners[edit] = owner
            case Move(row, before, owner):
                self.placed_before[before].append(row)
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
        messages = self.log.format.message_types
        for entry in self.order:
            kind = self._kind(entry)
            if isinstance(entry, int) and (was := self.replay.surface.spans.get(entry)):
                span = self._widened(nodes, was)
                if nodes[span] != was:
                    changed[entry] = [self.seqs[node] for node in nodes[span]]
                if kind in messages:
                    nodes[span] = [entry]
            elif kind in messages:
                # A range that was wrong is not mended here, but later ones count on what it hid.
                cited = self.replay.surface.cited_spans.get(entry, ()) if isinstance(entry, int) else ()
                places = [at for at, node in enumerate(nodes) if node in cited] if cited else []
                nodes[slice(places[0], places[-1] + 1) if places else slice(len(nodes), None)] = [entry]
        return changed

    def _widened(self, nodes: list[_Entry], was: list[int]) -> slice:
        anchors = [row for row in was if row not in self.departed] or [row for row in was if row not in self.dropped]
        try:
            start, stop = nodes.index(anchors[0]), nodes.index(anchors[-1]) + 1
        except (IndexError, ValueError):
            raise CannotFix(tr("a compaction would be left with nothing to cover")) from None
        covered = set(was)
        while stop < len(nodes) and self.owners.get(nodes[stop]) in covered:
            stop += 1
        return slice(start, stop)

    def _spliced(self, row: int) -> bytes | None:
        """Renumber a row in its bytes, if it is laid out as dsh writes it and cites at most one event."""
        line = self.log.lines[row]
        own = _LEADING_SEQ.match(line)
        if not own or row in self.parsed or payload_fields(self.replay.kinds[row]):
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
        renumbered(event, self.log.format, self.seqs[row], self.moves)
        if row in self.spans:
            cover(event, self.log.format, self.spans[row])
        line = dumps(event)
        return self.log.lines[row] if line == dumps(self.log.event(row)) else line

    def _new_row(self, insert: Insert, previous: bytes | None) -> bytes:
        time = (last_time(loads(previous)) if previous else None) or self.header["createdAt"]
        event = stamped(self._built(insert), self.seqs[insert], time)
        return dumps(renumbered(event, self.log.format, self.seqs[insert], self.moves))

    def _lines(self) -> Iterator[bytes]:
        line = None
        for entry in self.order:
            line = self._row(entry) if isinstance(entry, int) else self._new_row(entry, line)
            yield line

    def result(self) -> Log:
        lines = gathered(self._lines())
        origins: list[int] = []
        for entry in self.order:
            if isinstance(entry, int):
                origins.append(self.log.origins[entry])
            else:
                origins.append(-abs(origins[-1]) if origins else -1)
        header = self.header
        if cut := count(header.get("seedLength")):
            added = (self.seqs[entry] + 1 for entry in self.owners if isinstance(entry, Insert) and entry.is_inherited)
            header = {**header, "seedLength": min(max([self.moves.at_or_after(cut), *added]), self.total)}
        return Log(self.log.header_line if header == self.log.header else dumps(header), header, lines, origins)


def apply(replay: Replay, edits: Iterable[Edit]) -> Log:
    """The log's seqs must ascend; where they skip, the gaps are closed."""
    return _Editor(replay, edits).result()
