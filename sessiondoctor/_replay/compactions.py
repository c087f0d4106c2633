"""Follows each compaction from its start, through its summary and checkpoint, to its end."""

from msgspec import Struct

from sessiondoctor._codec.values import Json, count
from sessiondoctor._formats.messages import is_from_plugin
from sessiondoctor._replay.rows import Handler, Rows
from sessiondoctor._replay.turns import Turns


class Compaction(Struct):
    row: int
    owner: Json
    turn: int | None
    summarised: bool = False
    overtaken_at: int | None = None  # the first row that should not have come before its end


def _owner(data: Json) -> Json:
    return {key: data[key] for key in ("compactionId", "sourceCommandId") if key in data}


class Compactions:
    def __init__(self, rows: Rows, turns: Turns) -> None:
        self._rows = rows
        self._turns = turns
        self._open: Compaction | None = None
        self.unfinished: list[Compaction] = []
        self.in_wrong_turn: list[int] = []
        self.without_start: list[int] = []
        self.second_summaries: list[int] = []
        self.without_summary: list[int] = []  # ends that report no error

    def handlers(self) -> dict[str, Handler]:
        return {
            "compaction/start": self._start,
            "compaction/summary": self._summary,
            "compaction/end": self._end,
            "user/message": self._checkpoint,
            "turn/start": self._overtake,
            "turn/end": self._overtake,
            "session/end-seed": self._forgive,
        }

    def finish(self) -> None:
        if self._open and self._open.overtaken_at is not None:
            self.unfinished.append(self._open)
        self._open = None

    def _forgive(self, row: int, event: Json, data: Json) -> None:
        """A resume ends whatever compaction a crash left open."""
        self._open = None

    def _overtake(self, row: int, event: Json, data: Json) -> None:
        if self._open and self._open.overtaken_at is None:
            self._open.overtaken_at = row

    def _names_turn(self, data: Json, turn: int | None) -> bool:
        return data.get("turn", 0) is None if turn is None else count(data.get("turn")) == turn

    def _start(self, row: int, event: Json, data: Json) -> None:
        self._overtake(row, event, data)
        self.finish()
        if not self._names_turn(data, self._turns.turn):
            self.in_wrong_turn.append(row)
        self._open = Compaction(row, _owner(data), self._turns.turn)

    def _owned(self, row: int, data: Json) -> Compaction | None:
        if self._open and self._open.owner == _owner(data):
            return self._open
        self.without_start.append(row)
        return None

    def _summary(self, row: int, event: Json, data: Json) -> None:
        if compaction := self._owned(row, data):
            if compaction.summarised:
                self.second_summaries.append(row)
            compaction.summarised = True

    def _end(self, row: int, event: Json, data: Json) -> None:
        if compaction := self._owned(row, data):
            if not self._names_turn(data, compaction.turn):
                self.in_wrong_turn.append(row)
            elif not compaction.summarised and "error" not in data:
                self.without_summary.append(row)
            self.finish()

    def _checkpoint(self, row: int, event: Json, data: Json) -> None:
        if event.get("surfaceOp") != "append" and is_from_plugin(data["source"], "compact", self._rows.format):
            self._owned(row, data["source"])
