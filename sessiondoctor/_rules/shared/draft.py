"""Working copies of rows, for cures that must change the same thing in several places."""

from collections.abc import Callable

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import MALFORMED, Json, dig
from sessiondoctor._edit.edits import Edit, Insert, Replace
from sessiondoctor._formats import streams
from sessiondoctor._formats.builders import FORKED_ID, INTERRUPTED_ID, attempt_from, detach_stream
from sessiondoctor._formats.messages import answered_id, blocks_of, message_of, set_answered_id
from sessiondoctor._formats.vocabulary import CHUNKS
from sessiondoctor._replay.calls import Call
from sessiondoctor._rules.views.exam import Exam


class Draft:
    def __init__(self, exam: Exam) -> None:
        self.exam = exam
        self._events: dict[int, Json] = {}

    def __getitem__(self, row: int) -> Json:
        if row not in self._events:
            self._events[row] = self.exam.log.event(row)
        return self._events[row]

    def edits(self) -> list[Edit]:
        return [
            Replace(row, event)
            for row, event in self._events.items()
            if dumps(event) != dumps(self.exam.log.event(row))
        ]


def _readdress(result: Json, call_id: str) -> None:
    """The id of a result that dsh made up holds the id of its call."""
    message = message_of(result)
    for prefix in INTERRUPTED_ID, FORKED_ID:
        if str(message.get("id")).startswith(old := f"{prefix}{answered_id(result)}-"):
            message["id"] = f"{prefix}{call_id}-{message['id'].removeprefix(old)}"
    set_answered_id(result, call_id)


class Reply(Draft):
    """A reply with every copy of its calls: block, stream or chunk rows, `tool/call`, and results."""

    def __init__(self, exam: Exam, row: int) -> None:
        super().__init__(exam)
        self._row = row
        self._attempts: list[Edit] = []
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
        if not self.exam.format.has_chunk_rows:
            return streams.records_of_stream(self.data["stream"])
        attempt = self.exam.attempts.chunk_rows.get(row, ())
        return [streams.record_of_row(self[at]) for at in attempt if self.exam.kinds[at] in CHUNKS]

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
        if isinstance(part.final, dict):
            part.final[member] = value
        if member != "arguments":
            for _, delta in part.deltas:
                delta[member] = value
        if call.call_row is not None:
            self[call.call_row]["data"]["callId" if member == "id" else member] = value
        if member == "id":
            for row in self.exam.versions_of(call.result_row):
                _readdress(self[row], value)

    def set_content(self, blocks: list[Json]) -> None:
        """Put the reply's own blocks in another order, or add some. The replay state and the stream follow."""
        own = {id(block): position for position, block in enumerate(self.blocks)}
        old_positions = [own.get(id(block)) for block in blocks]
        message = message_of(self.event)
        state = dig(message, "source", "replayState")
        if isinstance(states := dig(state, "blocks"), list) and len(states) == len(self.blocks):
            pairs = zip(blocks, old_positions, strict=True)
            state["blocks"] = [{"type": block["type"]} if at is None else states[at] for block, at in pairs]
        if self.exam.format.has_chunk_rows or not self.records:
            pass  # `edits` parts the reply from its chunk rows, which stay
        elif self._agreed and len(self.parts) == len(self.blocks):
            self.data["stream"] = streams.rearranged(self.data["stream"], blocks, old_positions, state)
            self.records = streams.records_of_stream(self.data["stream"])
        else:
            self._attempts = [Insert(self._row, attempt_from(self.data))]
            self.data["stream"], self.records = [], []
        message["content"] = self.blocks = blocks

    def edits(self) -> list[Edit]:
        if self._agreed and streams.disagreement(self.records, self.data):
            detach_stream(self.event, self.exam.format)
        return self._attempts + super().edits()


def mended(exam: Exam, row: int, mend: Callable[[Json], None]) -> list[Edit]:
    """The edit that a function makes to one row, or none if it changes nothing."""
    draft = Draft(exam)
    if isinstance(draft[row].get("data"), dict):
        mend(draft[row])
    return draft.edits()
