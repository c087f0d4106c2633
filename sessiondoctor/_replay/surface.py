"""Folds the surface: the rows that the model still sees, after compactions and other replacements."""

from collections.abc import Callable
from enum import Enum, auto
from itertools import pairwise
from typing import Any

from sessiondoctor._codec.values import Json, count, dig, objects
from sessiondoctor._formats import citations
from sessiondoctor._formats.messages import body_of
from sessiondoctor._formats.seq_fields import CARD_NOTICE
from sessiondoctor._replay.rows import Handler, Rows


class Misfit(Enum):
    """How a replacement, or a compaction's record of one, disagrees with the surface."""

    NO_SUCH_RANGE = auto()
    COVERS_THE_HEAD = auto()
    NOT_ONE_RESULT = auto()
    CITES_TOO_LITTLE = auto()
    CHANGES_MORE_THAN_CONTENT = auto()
    LISTS_OTHER_NODES = auto()


def _without_content(event: Json) -> Any:
    body_of(event)["content"] = None
    return event["data"]


class Surface:
    def __init__(self, rows: Rows, current_event: Callable[[int], Json]) -> None:
        self._rows = rows
        self._current_event = current_event
        self.nodes: list[int] = []
        self.head: int | None = None
        self.first_message: int | None = None
        self.replacing: set[int] = set()
        # For each replacement and compaction record whose range exists: the nodes in that range.
        self.spans: dict[int, list[int]] = {}
        # For each whose range does not: the nodes that it cites and may replace.
        self.cited_spans: dict[int, list[int]] = {}
        self.misfits: dict[int, Misfit] = {}
        self.miscited: list[int] = []
        self.stray_offloads: list[int] = []  # those that name an image which the model does not see
        self.images: dict[int, int] = {}
        self.offloaded: dict[int, set[int]] = {}
        self.humans: set[int] = set()
        self.card_notices: set[int] = set()  # their source holds a seq
        self.ids: dict[int, Any] = {}  # of every message, seen or not
        self.lengths: dict[int, int] = {}  # how many characters of text each holds

    def handlers(self) -> dict[str, Handler]:
        records = dict.fromkeys(("compaction/summary", "compaction/prune"), self._record)
        messages = dict.fromkeys(self._rows.format.message_types, self._message)
        return {**messages, **records, "image/offload": self._offload}

    def _message(self, row: int, event: Json, data: Json) -> None:
        kind = event["type"]
        if "sourceEventSeqs" in event:
            self._check_citations(row, kind, event["sourceEventSeqs"])
        if self.first_message is None:
            self.first_message = row
            self.head = row if kind == "system/message" else None
        if isinstance(event.get("surfaceOp"), dict):
            self._replace(row, event)
        else:
            self.nodes.append(row)
        message = data if kind == "user/message" else data["message"]
        content = message["content"]
        self.ids[row] = message["id"]
        if kind == "user/message" and message["source"]["kind"] == "user":
            self.humans.add(row)
        elif kind == "user/message" and message["source"]["kind"] == CARD_NOTICE:
            self.card_notices.add(row)
        elif kind == "tool/result" and self._rows.format.wraps_results:
            content = content[0]["content"]
        length = 0
        for block in content:
            if type(block) is not dict:
                continue
            if type(text := block.get("text")) is str:
                length += len(text)
            if block.get("type") == "image":
                self.images[row] = self.images.get(row, 0) + 1
        self.lengths[row] = length

    def _check_citations(self, row: int, kind: str, cited: Any) -> None:
        seq = self._rows.seqs[row]
        if kind == "assistant/message":
            sound = self._rows.format.has_chunk_rows and citations.are_sound(cited, seq)
        elif type(cited) is list and len(cited) == 1 and type(cited[0]) is int:
            sound = 0 <= cited[0] < seq
        else:
            sound = bool(cited) and citations.are_sound(cited, seq)
        if not sound:
            self.miscited.append(row)

    def _locate(self, first: Any, last: Any) -> slice | None:
        first_row, last_row = self._rows.row_of(first), self._rows.row_of(last)
        if first_row is None or last_row is None:
            return None
        try:
            start, stop = self.nodes.index(first_row), self.nodes.index(last_row)
        except ValueError:
            return None
        return slice(start, stop + 1) if start <= stop else None

    def _cited_span(self, row: int, cited: set[int]) -> slice:
        seqs, kind = self._rows.seqs, self._rows.kinds[row]
        spared = None if kind == "system/message" else self.head
        places = [at for at, node in enumerate(self.nodes) if seqs[node] in cited and node != spared]
        if kind in ("system/message", "tool/result"):
            places = [at for at in places if self._rows.kinds[self.nodes[at]] == kind][:1]
        span = slice(places[0], places[-1] + 1) if places else slice(len(self.nodes), None)
        self.cited_spans[row] = self.nodes[span]
        return span

    def _range_misfit(self, kind: str, span: slice | None) -> Misfit | None:
        if span is None:
            return Misfit.NO_SUCH_RANGE
        shadowed = self.nodes[span]
        if self.head in shadowed and (kind != "system/message" or len(shadowed) > 1):
            return Misfit.COVERS_THE_HEAD
        if kind == "tool/result" and (len(shadowed) > 1 or self._rows.kinds[shadowed[0]] != kind):
            return Misfit.NOT_ONE_RESULT
        return None

    def _replace(self, row: int, event: Json) -> None:
        kind = event["type"]
        self.replacing.add(row)
        span = self._locate(*(event["surfaceOp"].get(key) for key in self._rows.format.span_keys))
        cited = set(citations.expand(citations.spans(event.get("sourceEventSeqs"))))
        misfit = self._range_misfit(kind, span)
        if misfit or span is None:
            span = self._cited_span(row, cited)
        else:
            shadowed = self.spans[row] = self.nodes[span]
            if any(self._rows.seqs[node] not in cited for node in shadowed):
                misfit = Misfit.CITES_TOO_LITTLE
            elif kind == "tool/result" and not self._changes_only_content(shadowed[0], row):
                misfit = Misfit.CHANGES_MORE_THAN_CONTENT
        if misfit:
            self.misfits[row] = misfit
        if self.head in self.nodes[span]:
            self.head = row
        self.nodes[span] = [row]

    def _changes_only_content(self, original: int, row: int) -> bool:
        before, after = (_without_content(self._current_event(at)) for at in (original, row))
        if "message" not in self._rows.log.event(row)["data"]:
            after["message"]["id"] = before["message"]["id"]  # a flat result inherits it
        return bool(before == after)

    def _record(self, row: int, event: Json, data: Json) -> None:
        span = self._locate(dig(data, "shadowedRange", "start"), dig(data, "shadowedRange", "end"))
        listed = data.get("shadowedSeqs")
        listed = [count(seq) for seq in listed] if isinstance(listed, list) else []
        if span is None or self.head in self.nodes[span]:
            self._cited_span(row, {seq for seq in listed if seq is not None})
        else:
            self.spans[row] = self.nodes[span]
            if listed == [self._rows.seqs[node] for node in self.spans[row]]:
                return
        self.misfits[row] = Misfit.LISTS_OTHER_NODES

    def _offload(self, row: int, event: Json, data: Json) -> None:
        chosen: dict[int, set[int]] = {}
        for target in objects(data["targets"]):
            node, indexes = self._rows.row_of(target["seq"]), target["imageIndexes"]
            if (
                node is None
                or node in chosen
                or node not in self.nodes
                or self._rows.kinds[node] not in ("user/message", "tool/result")
                or any(earlier >= later for earlier, later in pairwise([*indexes, self.images.get(node, 0)]))
                or self.offloaded.get(node, set()).intersection(indexes)
            ):
                self.stray_offloads.append(row)
                return
            chosen[node] = set(indexes)
        for node, indexes in chosen.items():
            self.offloaded.setdefault(node, set()).update(indexes)
