"""Folds the surface: the rows that the model still sees, after compactions and other replacements."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from sessiondoctor._formats import citations
from sessiondoctor._formats.messages import body_of
from sessiondoctor._formats.vocabulary import message_types, span_keys
from sessiondoctor._log import Json, count, dig, objects
from sessiondoctor._replay.rows import Handler, Rows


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
        self.guesses: dict[int, list[int]] = {}
        self.images: dict[int, int] = {}
        self.offloaded: dict[int, set[int]] = {}
        self.humans: set[int] = set()
        self.message_ids: set[str] = set()

    def handlers(self) -> dict[str, Handler]:
        records = dict.fromkeys(("compaction/summary", "compaction/prune"), self._record)
        messages = dict.fromkeys(message_types(self._rows.version), self._message)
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
        if kind != "tool/result":
            self.message_ids.add(message["id"])
            if kind == "user/message" and message["source"]["kind"] == "user":
                self.humans.add(row)
        elif self._rows.version < 4:
            content = content[0]["content"]
        for block in content:
            if type(block) is dict and block.get("type") == "image":
                self.images[row] = self.images.get(row, 0) + 1

    def _check_citations(self, row: int, kind: str, cited: Any) -> None:
        seq = self._rows.seqs[row]
        if kind == "assistant/message":
            sound = self._rows.version < 2 and citations.are_sound(cited, seq)
        elif type(cited) is list and len(cited) == 1 and type(cited[0]) is int:
            sound = 0 <= cited[0] < seq
        else:
            sound = bool(cited) and citations.are_sound(cited, seq)
        if not sound:
            self._rows.breach("bad-citation", row, f"{kind} cites events that it cannot cite", native=True)

    def _locate(self, first: Any, last: Any) -> slice | None:
        ends = self._rows.row_of(first), self._rows.row_of(last)
        try:
            start, stop = (self.nodes.index(-1 if row is None else row) for row in ends)
        except ValueError:
            return None
        return slice(start, stop + 1) if start <= stop else None

    def _guess(self, row: int, cited: set[int]) -> slice:
        seqs, kind = self._rows.seqs, self._rows.kinds[row]
        spared = None if kind == "system/message" else self.head
        places = [at for at, node in enumerate(self.nodes) if seqs[node] in cited and node != spared]
        if kind in ("system/message", "tool/result"):
            places = [at for at in places if self._rows.kinds[self.nodes[at]] == kind][:1]
        span = slice(places[0], places[-1] + 1) if places else slice(len(self.nodes), None)
        self.guesses[row] = self.nodes[span]
        return span

    def _range_fault(self, kind: str, span: slice | None) -> str | None:
        if span is None:
            return "replaces messages that are not there"
        shadowed = self.nodes[span]
        if self.head in shadowed and (kind != "system/message" or len(shadowed) > 1):
            return "replaces the system prompt"
        if kind == "tool/result" and (len(shadowed) > 1 or self._rows.kinds[shadowed[0]] != kind):
            return "replaces something other than one result"
        return None

    def _replace(self, row: int, event: Json) -> None:
        kind = event["type"]
        self.replacing.add(row)
        span = self._locate(*(event["surfaceOp"].get(key) for key in span_keys(self._rows.version)))
        cited = set(citations.expand(citations.spans(event.get("sourceEventSeqs"))))
        fault = self._range_fault(kind, span)
        if fault or span is None:
            span = self._guess(row, cited)
        else:
            shadowed = self.spans[row] = self.nodes[span]
            if any(self._rows.seqs[node] not in cited for node in shadowed):
                fault = "does not cite all that it replaces"
            elif kind == "tool/result" and not self._changes_only_content(shadowed[0], row):
                fault = "changes more than the content of the result that it replaces"
        if fault:
            self._rows.breach("bad-replacement", row, f"{kind} {fault}", native=True)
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
            self._guess(row, {seq for seq in listed if seq is not None})
        else:
            self.spans[row] = self.nodes[span]
            if listed == [self._rows.seqs[node] for node in self.spans[row]]:
                return
        self._rows.breach("bad-replacement", row, f"{event['type']} does not list the messages that it covers")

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
                self._rows.breach("broken-record", row, "image/offload names an image that the model does not see")
                return
            chosen[node] = set(indexes)
        for node, indexes in chosen.items():
            self.offloaded.setdefault(node, set()).update(indexes)
