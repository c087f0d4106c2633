"""Cuts a log whose seqs jump into segments, and finds the different versions of each segment that the file holds."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from typing import NamedTuple

from msgspec import Struct, structs

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.pages import gathered
from sessiondoctor._codec.values import MALFORMED, Json
from sessiondoctor._formats import streams
from sessiondoctor._formats.vocabulary import PACKED
from sessiondoctor._log import Log
from sessiondoctor._rules.views.exam import Exam


class Run(NamedTuple):
    """Consecutive rows of the file whose seqs count up without a gap. `start` and `stop` are seqs."""

    first_row: int
    stop_row: int
    start: int
    stop: int


class Piece(NamedTuple):
    """The events of a run from seq `start` up to `stop`. It may begin or end inside a packed row."""

    run: Run
    start: int
    stop: int

    def rows(self, exam: Exam) -> range:
        if self.start == self.stop:
            return range(0)
        first = bisect_right(exam.seqs, self.start, self.run.first_row, self.run.stop_row) - 1
        return range(first, bisect_left(exam.seqs, self.stop, first, self.run.stop_row))

    def events(self, exam: Exam) -> Iterator[Json]:
        """One event for each seq, so packed rows are unpacked."""
        for row in self.rows(exam):
            first = exam.seqs[row]
            yield from _events_of(exam, row)[max(self.start - first, 0) : self.stop - first]


class Segment(Struct, frozen=True):
    """A range of seqs in which the same runs overlap, and agree or differ in the same way."""

    start: int
    stop: int
    versions: list[list[Run]]  # the runs that hold these seqs, grouped by what they hold, in the order of the file


def _events_of(exam: Exam, row: int) -> list[Json]:
    event = exam.log.event(row)
    if exam.kinds[row] not in PACKED:
        return [event]
    with suppress(*MALFORMED):
        if len(unpacked := list(streams.unpacked(event))) == exam.width(row):
            return unpacked
    return [event] * exam.width(row)


def runs_in(exam: Exam) -> list[Run]:
    total = len(exam.seqs)
    firsts = [row for row in range(total) if row == 0 or exam.seqs[row] != exam.seq_after(row - 1)]
    return [Run(first, stop, exam.seqs[first], exam.seq_after(stop - 1)) for first, stop in pairwise([*firsts, total])]


def _group_by_event(runs: list[Run], events: Sequence[Json]) -> list[list[Run]]:
    distinct: list[Json] = []
    groups: list[list[Run]] = []
    for run, event in zip(runs, events, strict=True):
        if event not in distinct:
            distinct.append(event)
            groups.append([])
        groups[distinct.index(event)].append(run)
    return groups


def _split_by_content(exam: Exam, runs: list[Run], start: int, stop: int) -> Iterator[Segment]:
    """Splits a range of seqs wherever its runs begin or cease to hold the same events."""
    side_by_side = zip(*(Piece(run, start, stop).events(exam) for run in runs), strict=True)
    for versions, alike in groupby(_group_by_event(runs, events) for events in side_by_side):
        width = sum(1 for _ in alike)
        yield Segment(start, start + width, versions)
        start += width


def segments(exam: Exam, runs: Sequence[Run]) -> Iterator[Segment]:
    """All segments of the log, in the order of their seqs."""
    waiting = sorted(runs, key=lambda run: run.start, reverse=True)
    cuts = sorted({seq for run in waiting for seq in (run.start, run.stop)})
    current: list[Run] = []
    for start, stop in pairwise(cuts):
        current = [run for run in current if run.stop > start]
        while waiting and waiting[-1].start == start:
            current.append(waiting.pop())
        if len(current) == 1:
            yield Segment(start, stop, [[current[0]]])
        elif current:
            yield from _split_by_content(exam, sorted(current), start, stop)


def join_pieces(pieces: Iterable[Piece]) -> list[Piece]:
    """Joins neighbouring pieces of the same run."""
    result: list[Piece] = []
    for piece in pieces:
        if result and (result[-1].run, result[-1].stop) == (piece.run, piece.start):
            result[-1] = result[-1]._replace(stop=piece.stop)
        else:
            result.append(piece)
    return result


def _lines_with_origins(exam: Exam, pieces: Iterable[Piece]) -> Iterator[tuple[bytes, int]]:
    for piece in join_pieces(pieces):
        for row in piece.rows(exam):
            start, stop = max(piece.start, exam.seqs[row]), min(piece.stop, exam.seq_after(row))
            if stop - start == exam.width(row):
                yield exam.log.lines[row], exam.log.origins[row]
                continue
            for event in Piece(piece.run, start, stop).events(exam):
                yield dumps(event), -exam.log.line_number(row)


def log_of(exam: Exam, pieces: Sequence[Piece]) -> Log:
    """A log of these pieces in this order. Their seqs stay, and only a packed row that is cut gets new bytes."""
    origins: list[int] = []

    def lines() -> Iterator[bytes]:
        for line, origin in _lines_with_origins(exam, pieces):
            origins.append(origin)
            yield line

    return structs.replace(exam.log, lines=gathered(lines()), origins=origins)
