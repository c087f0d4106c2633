"""Puts the rows that a log has lost back, from another copy of it. It drops no row that a user or a model wrote."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.pages import joined
from sessiondoctor._codec.reader import Damage
from sessiondoctor._codec.values import Json, count, dig
from sessiondoctor._formats.events import is_written_on_opening, seq_key
from sessiondoctor._rules.views.log_file import LogFile, is_a_header

_HEADER = range(-1, 0)  # in place of seqs, so that the first row follows it


def _seqs_of(event: Json | None) -> range | None:
    """A packed row stands for several events."""
    if event and is_a_header(event):
        return _HEADER
    first = count(event.get(seq_key(event.get("type")))) if event else None
    gaps = dig(event, "data", "dt") if event and "seq0" in event else []
    return None if first is None or not isinstance(gaps, list) else range(first, first + len(gaps) + 1)


class OtherCopy:
    def __init__(self, lines: Sequence[bytes], origin: Path | None = None, *, may_lengthen: bool = True) -> None:
        self.lines = lines
        self.origin = origin
        self.may_lengthen = may_lengthen  # or its rows count only between two that the log has

    @cached_property
    def seqs(self) -> list[range | None]:
        return [_seqs_of(loads_object(line)) for line in self.lines]

    @cached_property
    def _by_first_seq(self) -> dict[int, int]:
        return {seqs.start: at for at, seqs in enumerate(self.seqs) if seqs}

    def place_of(self, line: bytes, seqs: range) -> int | None:
        """Of the very same row. An export may spell it in other bytes."""
        at = self._by_first_seq.get(seqs.start)
        return at if at is not None and loads_object(self.lines[at]) == loads_object(line) else None

    def unbroken_end(self, start: int) -> int:
        """The place after the last row that follows this one without a gap."""
        for at in range(start + 1, len(self.lines)):
            earlier, seqs = self.seqs[at - 1], self.seqs[at]
            if earlier is None or seqs is None or seqs.start != earlier.stop:
                return at
        return len(self.lines)


class _Hole(NamedTuple):
    """By the places of the readable rows on both sides. None at the start or the end of the log."""

    before: int | None
    after: int | None


class Restored(NamedTuple):
    file: LogFile
    rows: int
    origin: Path | None  # of the last copy that gave rows
    is_open_ended: bool  # the last of them end the log


class _Filling(NamedTuple):
    """Takes the place of the log's lines from `start` up to `stop`."""

    start: int
    stop: int
    lines: Sequence[bytes]
    origin: Path | None


def _holes(own: OtherCopy) -> Iterator[_Hole]:
    """Nothing in a log tells whether it was cut, so its end is always one."""
    last, expected = None, _HEADER.start
    for at, seqs in enumerate(own.seqs):
        if seqs:
            if seqs.start > expected:
                yield _Hole(last, at)
            last, expected = at, seqs.stop
    yield _Hole(last, None)


def _place_of(at: int, own: OtherCopy, other: OtherCopy) -> int | None:
    seqs = own.seqs[at]
    return other.place_of(own.lines[at], seqs) if seqs else None


def _rows_between(before: int | None, after: int, own: OtherCopy, other: OtherCopy) -> Sequence[bytes] | None:
    """The other copy must have the row before the hole, and the row after it unless it ends right there."""
    stop = _place_of(after, own, other)
    if before is None:
        is_whole = stop is not None and other.seqs[0] == _HEADER and other.unbroken_end(0) > stop
        return other.lines[:stop] if is_whole else None
    if (start := _place_of(before, own, other)) is None:
        return None
    end = other.unbroken_end(start)
    if stop is not None:
        return other.lines[start + 1 : stop] if start < stop < end else None
    last, following = other.seqs[end - 1], own.seqs[after]
    ends_right_there = end == len(other.lines) and last and following and last.stop == following.start
    return other.lines[start + 1 : end] if ends_right_there else None


def _ending(last: int | None, file: LogFile, own: OtherCopy, other: OtherCopy) -> _Filling | None:
    """The copy's rows after the log's last one. What dsh wrote on opening the shortened log gives way to them."""
    if last is None:
        has_a_header = other.lines and other.seqs[0] == _HEADER
        return _Filling(0, 0, other.lines[: other.unbroken_end(0)], other.origin) if has_a_header else None
    shared = last
    while (start := _place_of(shared, own, other)) is None:
        if not is_written_on_opening(loads_object(own.lines[shared]) or {}):
            return None
        shared -= 1
    lines = other.lines[start + 1 : other.unbroken_end(start)]
    if all(is_written_on_opening(loads_object(line) or {}) for line in lines) and shared != last:
        return None
    # Only in a plain file do the sizes show that its unreadable lines are no more than those rows.
    is_covered = not file.compressed and sum(map(len, own.lines[last + 1 :])) <= sum(map(len, lines)) + len(lines)
    return _Filling(shared + 1, len(own.lines) if is_covered else last + 1, lines, other.origin)


def _filling(hole: _Hole, file: LogFile, own: OtherCopy, other: OtherCopy) -> _Filling | None:
    if hole.after is None:
        return _ending(hole.before, file, own, other) if other.may_lengthen else None
    lines = _rows_between(hole.before, hole.after, own, other)
    return _Filling(0 if hole.before is None else hole.before + 1, hole.after, lines, other.origin) if lines else None


def _damage_after(file: LogFile, fillings: dict[_Hole, _Filling]) -> list[Damage]:
    """Damage in a hole is gone with it. Unreadable bytes at the end may have held more than the copy, and stay."""
    damage, shift = list(file.damage), 0
    for (before, after), filling in fillings.items():
        first = (0 if before is None else file.line_numbers[before]) + shift
        last = first if after is None else file.line_numbers[after] + shift
        added = len(filling.lines) - (filling.stop - filling.start)
        left = (
            each
            for each in damage
            if not (first < each.line <= last or (after is None and each.stretch.kind == "torn"))
        )
        damage, shift = [each._replace(line=each.line + added * (each.line > last)) for each in left], shift + added
    return damage


def restored(file: LogFile, others: Sequence[OtherCopy]) -> Restored | None:
    """None if no copy fills any hole. Lines in a hole that are no rows give way to the rows that stood there."""
    own, fillings, done = OtherCopy(file.lines), dict[_Hole, _Filling](), 0
    pieces: list[Sequence[bytes]] = []
    for hole in _holes(own):
        found = (each for other in others if (each := _filling(hole, file, own, other)) and each.start >= done)
        if (best := max(found, key=lambda each: len(each.lines), default=None)) and best.lines:
            pieces += file.lines[done : best.start], best.lines
            fillings[hole], done = best, best.stop
    if not fillings:
        return None
    lines = joined(*pieces, file.lines[done:])
    whole = structs.replace(
        LogFile(compressed=file.compressed, lines=lines, line_numbers=range(1, len(lines) + 1), context=file.context),
        damage=_damage_after(file, fillings),
        is_stray=file.is_stray,
    )
    last_hole, last = list(fillings.items())[-1]
    return Restored(whole, sum(len(each.lines) for each in fillings.values()), last.origin, last_hole.after is None)
