"""Merges a conversation and its asides into one log, by renumbering the rows that come after each aside."""

from msgspec import structs

from sessiondoctor._codec.jsjson import dumps, loads
from sessiondoctor._edit.editor import renumbered
from sessiondoctor._edit.edits import Edit, Rebuild
from sessiondoctor._formats.events import seq_key
from sessiondoctor._formats.references import Renumbering
from sessiondoctor._rules.numbering._overlaps import Piece, join_pieces, log_of
from sessiondoctor._rules.numbering._writers import SidePath, Writers, was_added_by_a_repair
from sessiondoctor._rules.views.exam import Exam


class _Merger:
    def __init__(self, exam: Exam) -> None:
        self._exam = exam
        self._moves = Renumbering()  # from the seqs that the conversation's writer knows
        self._shift = 0
        self._next_seq = 0
        self._repairs: list[int] = []  # their new seqs
        self.lines: list[bytes] = []
        self.origins: list[int] = []

    def _write(self, pieces: list[Piece], moves: Renumbering, shift: int) -> None:
        for piece in pieces:
            moves.add(piece.start, piece.start + shift, piece.stop - piece.start)
            self._next_seq = piece.stop + shift
            rows = piece.rows(self._exam)
            self._repairs += (self._exam.seqs[row] + shift for row in rows if was_added_by_a_repair(self._exam, row))
        part = log_of(self._exam, pieces)
        self.origins += part.origins
        if shift == 0:
            self.lines += part.lines
            return
        for event in map(loads, part.lines):
            seq = int(event[seq_key(event.get("type"))])
            self.lines.append(dumps(renumbered(event, self._exam.format, seq + shift, moves)))

    def add_conversation(self, pieces: list[Piece]) -> None:
        self._write(pieces, self._moves, self._shift)

    def add_aside(self, aside: SidePath) -> None:
        (piece,) = join_pieces(aside.pieces)
        starts_at_its_fork = self._next_seq == piece.start + self._shift
        self._write([piece], self._moves.below(piece.start), self._next_seq - piece.start)
        self._shift += piece.stop - piece.start
        if starts_at_its_fork and len(self._repairs) >= self._shift:
            self._moves = self._without_repairs(piece.start)

    def _without_repairs(self, known: int) -> Renumbering:
        """The renumbering for a writer that never saw the rows which a repair added, and so counts without them."""
        moves, old, new = Renumbering(), 0, 0
        for added in self._repairs[-self._shift :]:
            moves.add(old, new, added - new)
            old, new = old + added - new, added + 1
        moves.add(old, new, max(known - old, 0))
        return moves


def merge_asides(exam: Exam, writers: Writers) -> list[Edit]:
    merger = _Merger(exam)
    waiting: list[Piece] = []
    for part in writers.in_order(writers.conversations[0]):
        if isinstance(part, SidePath):
            merger.add_conversation(join_pieces(waiting))
            merger.add_aside(part)
            waiting = []
        else:
            waiting.append(part)
    merger.add_conversation(join_pieces(waiting))
    return [Rebuild(structs.replace(exam.log, lines=merger.lines, origins=merger.origins))]
