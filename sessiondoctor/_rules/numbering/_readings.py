"""Searches for the likeliest reading of a log, which says for each piece which other piece it continues.

Repeated frames, late frames and holes still give one path. A second writer starts another path. Two choices may cost
the same until a later summary cites the messages, so the search keeps the few cheapest readings at each step.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from sessiondoctor._codec.values import Json
from sessiondoctor._formats.messages import messages_in
from sessiondoctor._formats.vocabulary import CHUNKS, INBOX, MESSAGES
from sessiondoctor._rules.numbering._joins import MISCOUNTING, Joins, Link, Point, SegmentVersion
from sessiondoctor._rules.numbering._overlaps import Piece, Run, Segment, segments
from sessiondoctor._rules.views.exam import Exam

_HOPELESS = 16  # a reading that costs this much more than the best is given up
_AS_GOOD = 3  # and one within this much makes the best a guess
_WRITERS_WATCHED = 8  # those who wrote last; any other only goes on where its rows run on in the file
_NEARBY = 40  # seqs
_START = Link(Piece(Run(0, 0, 0, 0), 0, 0), [], None)


class Effort(Struct, frozen=True):
    readings_kept: int
    rows_looked_back: int


NARROW, WIDE = Effort(1, 40), Effort(24, 400)


class Reading(NamedTuple):
    """One way to join the pieces that have been placed so far."""

    cost: float
    ends: tuple[Link, ...]  # the last link of each path
    finished: tuple[Link, ...] = ()
    forked_at: tuple[int, ...] = ()  # the seqs of the last few forks
    miscounted: tuple[Run, ...] = ()  # the last few whose writer went on under lower seqs, so nothing else follows them

    def continued(self, end: Link, piece: Piece, copies: list[Run], cost: float) -> "Reading":
        link = Link(piece, copies, Point(end, end.piece.stop))
        return self._replace(cost=self.cost + cost, ends=(*(other for other in self.ends if other is not end), link))

    def forked(self, point: Point, piece: Piece, copies: list[Run], cost: float) -> "Reading":
        ends = (*self.ends, Link(piece, copies, point))
        finished = tuple(end for end in ends[:-_WRITERS_WATCHED] if not end.runs_on)
        return Reading(
            self.cost + cost,
            tuple(end for end in ends if end not in finished),
            self.finished + finished,
            (*self.forked_at, point.seq)[-_WRITERS_WATCHED:],
            self.miscounted[-_WRITERS_WATCHED:],
        )


def is_conversation(event: Json) -> bool:
    """True for a row with content. Two writers may write the same bookkeeping, but not the same content."""
    kind = str(event.get("type"))
    return kind in MESSAGES or kind in CHUNKS or kind == "tool/call" or (kind == INBOX and bool(messages_in(event)))


def _versions(exam: Exam, segment: Segment, previous: list[list[Run]]) -> list[list[Run]]:
    """The runs that hold the segment, grouped by their writer.

    Equal rows count as one writer's repeats, unless they are only bookkeeping and continue rows that differ.
    """
    versions = []
    for copies in segment.versions:
        origins = [[run for run in copies if run in earlier] for earlier in previous]
        apart = [runs for runs in origins if runs]
        if len(apart) > 1 and not any(map(is_conversation, Piece(copies[0], segment.start, segment.stop).events(exam))):
            newcomers = [run for run in copies if not any(run in runs for runs in apart)]
            versions += [sorted(apart[0] + newcomers), *apart[1:]]
        else:
            versions.append(copies)
    return versions


def _extensions(joins: Joins, reading: Reading, version: SegmentVersion) -> Iterator[Reading]:
    """Yields each way to add the version to the reading: at the end of a path, or as a fork."""
    piece, copies = version.piece, version.copies
    ends = [end for end in reading.ends[:-_WRITERS_WATCHED] if version.runs_on_from(end)]
    ends += reading.ends[-_WRITERS_WATCHED:]
    bound_to = [end for end in ends if version.runs_on_from(end)] if version.is_inside_a_frame else []
    for end in bound_to[:1] or ends:
        if end.piece.stop <= piece.start and (end.piece.run not in reading.miscounted or version.runs_on_from(end)):
            yield reading.continued(end, piece, copies, joins.cost_of_continuing(version, end))
    if bound_to:
        return
    forks: dict[Point, float] = {}
    for end in ends:
        if point := joins.miscounted_from(version, end):
            went_on = reading._replace(miscounted=(*reading.miscounted, end.piece.run))
            yield went_on.forked(point, piece, copies, MISCOUNTING)
            continue
        for point, cost in joins.forks(version, end, reading.forked_at):
            forks[point] = min(cost, forks.get(point, cost))
    forks.setdefault(Point(_START, 0), 2 * _HOPELESS)  # if all else fails, the writers share nothing
    for point, cost in forks.items():
        yield reading.forked(point, piece, copies, cost)


def _extend_readings(joins: Joins, readings: list[Reading], versions: list[SegmentVersion], kept: int) -> list[Reading]:
    # A resume starts a new writer, so it leaves the ends to the others.
    for version in sorted(versions, key=lambda each: (not each.is_inside_a_frame, each.beginning.is_a_resume)):
        extended = [new for reading in readings for new in _extensions(joins, reading, version)]
        extended.sort(key=lambda reading: reading.cost)
        readings = [new for new in extended[:kept] if new.cost < extended[0].cost + _HOPELESS]
    return readings


def _cuts(joins: Joins, reading: Reading, piece: Piece) -> list[int]:
    """The seqs at which to cut a piece. Near the end of another path, any frame may be that other writer's."""
    nearby = piece._replace(stop=min(piece.stop, piece.start + _NEARBY))
    has_rivals = len([end for end in reading.ends if end.piece.stop > piece.start - _NEARBY]) > 1
    return [piece.start, *(joins.frame_starts_in(nearby) if has_rivals else ()), piece.stop]


def readings_of(exam: Exam, runs: list[Run], effort: Effort) -> list[Reading]:
    """The cheapest reading, followed by those that cost nearly the same."""
    joins = Joins(exam, runs, effort.rows_looked_back)
    readings = [Reading(0, (_START,))]
    versions: list[list[Run]] = []
    for segment in segments(exam, runs):
        versions = _versions(exam, segment, versions)
        best, piece = readings[0], Piece(versions[0][0], segment.start, segment.stop)
        if len(versions) > 1:
            readings = _extend_readings(
                joins,
                readings,
                [joins.version(copies, piece.start, piece.stop) for copies in versions],
                effort.readings_kept,
            )
        elif len(readings) == len(best.ends) == 1 and any(run in best.ends[0].copies for run in versions[0]):
            readings = [best.continued(best.ends[0], piece, versions[0], 0)]  # nothing to choose from
        else:
            for start, stop in pairwise(_cuts(joins, best, piece)):
                readings = _extend_readings(
                    joins, readings, [joins.version(versions[0], start, stop)], effort.readings_kept
                )
    return [reading for reading in readings if reading.cost < readings[0].cost + _AS_GOOD]
