"""Finds the points at which a piece of the log could continue earlier ones, and gives each a cost.

A higher cost means less likely. Costs only rank the readings of one log, and a contradiction outweighs any coincidence.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from sessiondoctor._codec.values import count
from sessiondoctor._formats import citations
from sessiondoctor._formats.events import is_written_on_opening
from sessiondoctor._formats.messages import messages_in
from sessiondoctor._formats.vocabulary import INBOX, MESSAGES
from sessiondoctor._rules.numbering._clues import WINDOW, Beginning, Ending
from sessiondoctor._rules.numbering._overlaps import Piece, Run
from sessiondoctor._rules.views.exam import Exam

_NAMES_ITS_IDS = -4
_RUNS_ON_BETWEEN_TURNS = -1  # a user tends to stay in one window
_SHARES_ITS_TIME = -2  # dsh gives closers the time of the row that they follow
_FORK_AFTER_A_TURN = 2
_HOLE = 4
_FORK_ELSEWHERE = 4
_FORK_WITHOUT_MARKER = 6  # in a log whose other writers did leave one
_FORK_INSIDE_A_FRAME = 6
MISCOUNTING = 7
_EARLIER_TIME = 8
_WRONG_CITATIONS = 9
_WRONG_TURN_OR_IDS = 10

_EVENTS_AT_HAND = 1600


class Link(Struct, eq=False):
    """A piece, with the point that it continues. A chain of links is the path of one writer."""

    piece: Piece
    copies: list[Run]  # every run that holds these events
    follows: "Point | None"
    latest_run: int = 0  # computed: the first row of that run on its path which comes last in the file

    def __post_init__(self) -> None:
        earlier = self.follows.link.latest_run if self.follows else 0
        self.latest_run = max(earlier, self.piece.run.first_row)

    @property
    def runs_on(self) -> bool:
        """True if the next row of the file has the next seq."""
        return any(run.stop > self.piece.stop for run in self.copies)


class Point(NamedTuple):
    """A position between two events of a link."""

    link: Link
    seq: int  # the first that is not included

    @property
    def is_an_end(self) -> bool:
        return self.seq == self.link.piece.stop


class SegmentVersion(Struct, frozen=True):
    """One content that the file has for a range of seqs. A collision gives a range several versions."""

    piece: Piece
    copies: list[Run]
    beginning: Beginning
    is_inside_a_frame: bool  # then it continues the rows before it, since one writer wrote the whole frame

    def runs_on_from(self, link: Link) -> bool:
        return link.piece.stop == self.piece.start and any(run in link.copies for run in self.copies)


def _prompts_never_queued(exam: Exam) -> set[str]:
    """Their ids. A program that drives dsh may put a prompt straight into the log, so these tell nothing."""
    queued = (message for row in exam.of_kind(INBOX) for message in messages_in(exam.log.event(row)))
    prompts = {str(exam.surface.ids.get(row)) for row in exam.surface.humans}
    return prompts.difference(str(message.get("id")) for message in queued)


class Joins:
    """Computes the costs for one log."""

    def __init__(self, exam: Exam, runs: Sequence[Run], looked_back: int) -> None:
        self._exam = exam
        self._looked_back = looked_back
        self._event = lru_cache(maxsize=_EVENTS_AT_HAND)(exam.log.event)
        self._ending_with = lru_cache(maxsize=_EVENTS_AT_HAND)(self._read_ending)
        frame_starts = exam.log.frame_starts()
        # A frame with a jump in it is not as dsh flushed it: the file was compressed again, and its frames say nothing.
        are_flushes = all(exam.log.line_number(run.first_row) in frame_starts for run in runs[1:])
        self._frame_starts = frame_starts if are_flushes else None
        self._never_queued = _prompts_never_queued(exam)
        self._writers_leave_markers = any(self._beginning(run, run.start).is_a_resume for run in runs[1:])

    def _beginning(self, run: Run, start: int) -> Beginning:
        rows = Piece(run, start, run.stop).rows(self._exam)[:WINDOW]
        if self._frame_starts:  # the next frame may be another writer's
            later = (row for row in rows[1:] if self._exam.log.line_number(row) in self._frame_starts)
            rows = range(rows.start, next(later, rows.stop))
        first_row = Piece(run, start, self._exam.seq_after(rows[0]))
        beginning = Beginning.of([*first_row.events(self._exam), *map(self._event, rows[1:])])
        return beginning._replace(wanted_ids=beginning.wanted_ids - self._never_queued)

    def _is_inside_a_frame(self, run: Run, seq: int) -> bool:
        if self._frame_starts is None or not run.start < seq < run.stop:
            return False
        row = Piece(run, seq, run.stop).rows(self._exam)[0]
        return self._exam.seqs[row] != seq or self._exam.log.line_number(row) not in self._frame_starts

    def frame_starts_in(self, piece: Piece) -> Iterator[int]:
        """The seqs in the piece at which a frame starts, but for its first."""
        if self._frame_starts:
            rows = piece.rows(self._exam)[1:]
            yield from (self._exam.seqs[row] for row in rows if self._exam.log.line_number(row) in self._frame_starts)

    def version(self, copies: list[Run], start: int, stop: int) -> SegmentVersion:
        beginning = self._beginning(max(copies, key=lambda run: run.stop), start)
        is_inside = any(self._is_inside_a_frame(run, start) for run in copies)
        return SegmentVersion(Piece(copies[0], start, stop), copies, beginning, is_inside)

    def _rows_before(self, point: Point | None) -> Iterator[tuple[Link, int]]:
        """The rows on the path to the point, the latest first."""
        while point:
            rows = point.link.piece._replace(stop=point.seq).rows(self._exam)
            yield from ((point.link, row) for row in reversed(rows))
            point = point.link.follows

    def _ending(self, point: Point) -> Ending:
        rows = tuple(row for _, row in islice(self._rows_before(point), WINDOW))
        return self._ending_with(rows)

    def _read_ending(self, rows: tuple[int, ...]) -> Ending:
        holes = (at for at in range(1, len(rows)) if self._exam.seq_after(rows[at]) < self._exam.seqs[rows[at - 1]])
        return Ending.of([self._event(row) for row in rows], next(holes, None))

    def _has_wrong_citations(self, version: SegmentVersion, point: Point) -> bool:
        """True if a summary in this version cites rows that are no messages on that path, or omits some that are."""
        exam = self._exam
        for row in version.piece.rows(exam):
            if row not in exam.surface.replacing or exam.kinds[row] != "user/message":
                continue
            cited = set(citations.expand(citations.spans(self._event(row).get("sourceEventSeqs"))))
            end = count(self._event(row)["surfaceOp"].get(exam.format.span_keys[1]))
            covered = range(min(cited), end + 1) if cited and end is not None else range(0)
            for _, earlier in islice(self._rows_before(point), self._looked_back):
                kind, seq = exam.kinds[earlier], exam.seqs[earlier]
                if seq in cited and kind not in MESSAGES and not kind.startswith("compaction/"):
                    return True
                is_said = kind in ("user/message", "assistant/message") and earlier not in exam.surface.replacing
                if is_said and seq in covered and seq not in cited:
                    return True
        return False

    def _cost_of_contradictions(self, version: SegmentVersion, point: Point) -> float:
        beginning, ending = version.beginning, self._ending(point)
        adjoins = point.seq == version.piece.start
        clues = [
            (_HOLE, not adjoins),
            (_NAMES_ITS_IDS, beginning.refers_to(ending)),
            (_SHARES_ITS_TIME, beginning.is_a_resume and beginning.time == ending.time),
            (_RUNS_ON_BETWEEN_TURNS, point.is_an_end and version.runs_on_from(point.link) and ending.is_between_turns),
            (_EARLIER_TIME, beginning.is_earlier_than(ending)),
            (
                _WRONG_TURN_OR_IDS,
                not (beginning.can_follow(ending) if adjoins else beginning.can_follow_a_hole(ending)),
            ),
            (_WRONG_CITATIONS, self._has_wrong_citations(version, point)),
        ]
        return sum(cost for cost, applies in clues if applies)

    def cost_of_continuing(self, version: SegmentVersion, end: Link) -> float:
        # Breaks a tie in favour of the path that has waited longest. The square makes one long wait the worst.
        waited = version.piece.rows(self._exam)[0] - end.piece.rows(self._exam).stop
        tie_breaker = (waited / len(self._exam.seqs)) ** 2 / 100
        return self._cost_of_contradictions(version, Point(end, end.piece.stop)) + tie_breaker

    def _cost_of_forking(self, version: SegmentVersion, point: Point, *, is_before_a_resume: bool) -> float:
        cost = self._cost_of_contradictions(version, point)
        if is_before_a_resume or (version.beginning.is_a_resume and point.seq == version.piece.start):
            return cost
        last_row = next((row for _, row in self._rows_before(point)), None)
        if last_row is not None and self._exam.kinds[last_row] == "turn/end":
            cost += _FORK_AFTER_A_TURN
        else:
            cost += _FORK_ELSEWHERE
            cost += _FORK_INSIDE_A_FRAME if self._is_inside_a_frame(point.link.piece.run, point.seq) else 0
        return cost + (_FORK_WITHOUT_MARKER if self._writers_leave_markers else 0)

    def _points_before(self, version: SegmentVersion, end: Link) -> Iterator[tuple[Point, int | None]]:
        """Walks back along the path to `end`, and yields each point at which the version could fork from it.

        Each comes with the row that follows it on that path.
        """
        following = None
        point: Point | None = Point(end, end.piece.stop)
        while point and point.link.piece.start >= version.piece.start and point.link.follows:
            following, point = point.link.piece.rows(self._exam)[0], point.link.follows
        if point and point.seq > version.piece.start:
            following = point.link.piece._replace(start=version.piece.start).rows(self._exam)[0]
            point = point._replace(seq=version.piece.start)
        for link, row in islice(self._rows_before(point), self._looked_back):
            yield Point(link, min(self._exam.seq_after(row), link.piece.stop, version.piece.start)), following
            following = row

    def _starts_a_resume(self, point: Point, row: int) -> bool:
        rows = range(row, min(row + WINDOW, len(self._exam.seqs)))
        if self._is_inside_a_frame(point.link.piece.run, point.seq) or not is_written_on_opening(self._event(row)):
            return False
        return Beginning.of([self._event(at) for at in rows]).is_a_resume

    def miscounted_from(self, version: SegmentVersion, end: Link) -> Point | None:
        """Detects a writer that went on from `end` with seqs that are too low. Returns the point that has its seq."""
        run = version.piece.run
        if version.piece.start != run.start or end.piece.run.stop_row != run.first_row:
            return None
        if end.piece.stop <= run.start or not continues_with_lower_seqs(self._exam, run.first_row):
            return None
        return next((point for point, _ in self._points_before(version, end) if point.seq == run.start), None)

    def forks(self, version: SegmentVersion, end: Link, forked_at: Collection[int]) -> Iterator[tuple[Point, float]]:
        """Yields the points at which a second writer may have left the path to `end`, each with its cost.

        These are the latest possible point, and the last point at which a writer resumed the session. Forking at a
        resume costs nothing extra, unless the reading has already forked at that seq.
        """
        first_row = version.piece.rows(self._exam)[0]
        clashes = end.piece.stop > version.piece.start
        if not clashes and end.latest_run < version.piece.run.first_row:
            return
        is_looking_for_the_latest = clashes
        for point, following in self._points_before(version, end):
            if following is None:
                continue
            adjoins = point.seq == version.piece.start
            # Without a clash of seqs, only a resume that was written later proves a second writer.
            is_open = point.seq not in forked_at and (clashes or following > first_row)
            if is_open and self._starts_a_resume(point, following):
                yield point, self._cost_of_forking(version, point, is_before_a_resume=True)
                return
            if not is_looking_for_the_latest:
                continue
            if adjoins:
                yield point, self._cost_of_forking(version, point, is_before_a_resume=False)
            elif not self._is_inside_a_frame(point.link.piece.run, point.seq):
                ending = self._ending(point)
                if version.beginning.can_follow_a_hole(ending) and not version.beginning.is_earlier_than(ending):
                    yield point, self._cost_of_forking(version, point, is_before_a_resume=False)
                    is_looking_for_the_latest = False


def continues_with_lower_seqs(exam: Exam, row: int) -> bool:
    """True if the seqs jump back at this row, although its content continues the rows before it."""
    if row == 0 or exam.seqs[row] >= exam.seq_after(row - 1):
        return False
    ending = Ending.of([exam.log.event(at) for at in reversed(range(max(row - WINDOW, 0), row))])
    beginning = Beginning.of([exam.log.event(at) for at in range(row, min(row + WINDOW, len(exam.seqs)))])
    return beginning.label is not None and not beginning.is_a_resume and beginning.can_follow(ending)
