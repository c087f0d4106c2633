"""Compares each reply against its stream. Up to v1 the stream is the chunk rows before it, grouped into attempts."""

from msgspec import Struct, field

from sessiondoctor._codec.values import Json
from sessiondoctor._formats import citations, streams
from sessiondoctor._formats.vocabulary import CHUNKS, ENDS_AN_ATTEMPT
from sessiondoctor._replay.rows import Handler, Rows
from sessiondoctor._replay.turns import Turns


class _Attempt(Struct):
    turn_and_step: tuple[object, object]
    rows: list[int] = field(default_factory=list)
    records: list[streams.Record] = field(default_factory=list)
    in_its_step: bool = True


class Attempts:
    def __init__(self, rows: Rows, turns: Turns) -> None:
        self._rows = rows
        self._turns = turns
        self._open: _Attempt | None = None
        # For each reply, the rows of the attempt that made it.
        self.chunk_rows: dict[int, range] = {}
        self.unlike_their_stream: dict[int, str] = {}  # replies, each with the member that differs
        self.miscited: list[int] = []  # replies that do not cite exactly the chunks of their last attempt
        self.citing_chunks: list[int] = []  # rows other than replies
        self.counts_of_failed_attempts: list[int] = []  # the chunk rows that hold them
        self.cut_by_fork: list[int] = []  # the last row of each attempt inside which the inherited history ends

    def handlers(self) -> dict[str, Handler]:
        if self._rows.format.checks_lifecycles:
            return {}  # only an upgrade from an older format compares the two
        if not self._rows.format.has_chunk_rows:
            return {"assistant/message": self._embedded}
        return {
            **dict.fromkeys(CHUNKS, self._chunk),
            **dict.fromkeys(ENDS_AN_ATTEMPT, lambda row, event, data: self.abandon()),
            **dict.fromkeys(("user/message", "tool/result", "command/done"), self._cites_no_chunk),
            "assistant/message": self._reply,
        }

    def _compare(self, row: int, records: list[streams.Record], data: Json) -> None:
        if member := streams.disagreement(records, data):
            self.unlike_their_stream[row] = member

    def _embedded(self, row: int, event: Json, data: Json) -> None:
        self._compare(row, streams.records_of_stream(data["stream"]), data)

    def _chunk(self, row: int, event: Json, data: Json) -> None:
        turn_and_step = data.get("turn"), data.get("step")
        attempt = self._open
        if attempt is None or attempt.turn_and_step != turn_and_step or attempt.records[-1][0] == "finish":
            self.abandon()
            attempt = _Attempt(turn_and_step)
        attempt.records.append(streams.record_of_row(event))
        attempt.rows.append(row)
        attempt.in_its_step = turn_and_step == (self._turns.turn, self._turns.step)
        self._open = attempt

    def _check_cut(self, first: int, last: int) -> None:
        if self._rows.seqs[first] < self._rows.seed_length < self._rows.seq_after(last):
            self.cut_by_fork.append(last)

    def abandon(self) -> None:
        attempt, self._open = self._open, None
        if attempt:
            self._check_cut(attempt.rows[0], attempt.rows[-1])
            records = zip(attempt.rows, attempt.records, strict=True)
            self.counts_of_failed_attempts += (row for row, (kind, _) in records if kind == "usage")
            if not attempt.in_its_step:
                self._turns.out_of_order.append(attempt.rows[-1])

    def _reply(self, row: int, event: Json, data: Json) -> None:
        attempt, cited = self._open, event.get("sourceEventSeqs")
        if cited == [] or (attempt and attempt.turn_and_step != (data.get("turn"), data.get("step"))):
            self.abandon()
            return
        self._open = None
        seqs = self._rows.seqs
        sent = [(seqs[at], seqs[at] + self._rows.width(at) - 1) for at in attempt.rows] if attempt else []
        if citations.merged(citations.spans(cited)) != citations.merged(sent):
            self.miscited.append(row)
        if attempt:
            self.chunk_rows[row] = range(attempt.rows[0], attempt.rows[-1] + 1)
            self._check_cut(attempt.rows[0], row)
            self._compare(row, attempt.records, data)

    def _cites_no_chunk(self, row: int, event: Json, data: Json) -> None:
        cited = [data.get("sourceEventSeq")] if event["type"] == "command/done" else event.get("sourceEventSeqs")
        for first, last in citations.spans(cited):
            start, stop = self._rows.row_of(first), self._rows.row_of(last)
            if start is not None and stop is not None and not CHUNKS.isdisjoint(self._rows.kinds[start : stop + 1]):
                self.citing_chunks.append(row)
                return
