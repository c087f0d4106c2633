"""Working copies of rows, for cures that must change the same thing in several places."""

from collections.abc import Iterator

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._edit import Drop, Edit, Replace
from sessiondoctor._formats import streams
from sessiondoctor._formats.builders import detach_stream
from sessiondoctor._formats.messages import blocks_of, set_answered_id
from sessiondoctor._formats.vocabulary import CHUNKS
from sessiondoctor._log import MALFORMED, Json
from sessiondoctor._replay.calls import Call
from sessiondoctor._rules.exam import Exam


class Draft:
    def __init__(self, exam: Exam) -> None:
        self.exam = exam
        self._events: dict[int, Json] = {}

    def __getitem__(self, row: int) -> Json:
        if row not in self._events:
            self._events[row] = self.exam.log.event(row)
        return self._events[row]

    def edits(self) -> Iterator[Edit]:
        for row, event in self._events.items():
            if dumps(event) != dumps(self.exam.log.event(row)):
                yield Replace(row, event)


class Reply(Draft):
    """A reply with every copy of its calls: block, stream or chunk rows, `tool/call`, and results."""

    def __init__(self, exam: Exam, row: int) -> None:
        super().__init__(exam)
        self.event = self[row]
        self.data: Json = self.event["data"]
        self.blocks = blocks_of(self.event)
        try:
            self.records = self._records(row)
            self.parts = list(streams.parts_of(self.records).values())
        except MALFORMED:
            self.records, self.parts = [], []
        self._agreed = not streams.disagreement(self.records, self.data)

    def _records(self, row: int) -> list[streams.Record]:
        if self.exam.version >= 2:
            return streams.records_of_stream(self.data["stream"])
        first, last = self.exam.attempts.chunk_rows.get(row, (0, -1))
        return [streams.record_of_row(self[at]) for at in range(first, last + 1) if self.exam.kinds[at] in CHUNKS]

    def block_of(self, call: Call) -> Json:
        return [block for block in self.blocks if block.get("type") == "tool-call"][call.nth]

    def _part_of(self, call: Call) -> streams.Part:
        parts = [part for part in self.parts if part.kind == "tool-call"]
        return parts[call.nth] if call.nth < len(parts) else streams.Part("tool-call")

    def first_streamed(self, call: Call, member: str) -> str | None:
        """Some providers name a call in its first delta only, and the empty later ones win."""
        values = (delta.get(member) for _, delta in self._part_of(call).deltas)
        return next((value for value in values if value and isinstance(value, str)), None)

    def set_member(self, call: Call, member: str, value: str) -> None:
        """Set a call's `id`, `name` or `arguments`. The deltas of the arguments stay as the model sent them."""
        part = self._part_of(call)
        self.block_of(call)[member] = value
        if part.final is not None:
            part.final[member] = value
        if member != "arguments":
            for _, delta in part.deltas:
                delta[member] = value
        if call.call_row is not None:
            self[call.call_row]["data"]["callId" if member == "id" else member] = value
        if member == "id":
            for row in self.exam.versions_of(call.result_row):
                set_answered_id(self[row], value)

    def edits(self) -> Iterator[Edit]:
        if self._agreed and streams.disagreement(self.records, self.data):
            detach_stream(self.event, self.exam.version)
        return super().edits()


def set_aside(exam: Exam, row: int) -> Edit:
    """Keep a row where dsh will step over it. Up to v2 the upgrade refuses such rows, so there it must go."""
    if exam.version < 3:
        return Drop(row)
    kept = {"type": "plugin:sessiondoctor/set-aside", "seq": exam.seqs[row], "time": exam.log.header["createdAt"]}
    event = exam.log.event(row)
    if type(event.get("time")) is int and abs(event["time"]) < 2**53:
        kept["time"] = event["time"]
    return Replace(row, kept | {"data": event, "ignorable": True})


def what_setting_aside_loses(exam: Exam) -> str:
    return (
        "the row, which only the backup keeps" if exam.version < 3 else "the row's effect; it stays in the log, inert"
    )
