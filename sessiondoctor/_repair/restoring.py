"""Puts the rows that a log has lost back, from another copy of it. No row that the log has is changed or dropped."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.pages import gathered
from sessiondoctor._codec.reader import Damage
from sessiondoctor._codec.values import Json, count, dig
from sessiondoctor._formats.events import seq_key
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
    def __init__(self, lines: Sequence[bytes], origin: Path | None = None) -> None:
        self.lines = lines
        self.origin = origin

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


def _holes(file: LogFile, own: OtherCopy) -> Iterator[_Hole]:
    last, expected = None, _HEADER.start
    for at, seqs in enumerate(own.seqs):
        if seqs:
            if seqs.start > expected:
                yield _Hole(last, at)
            last, expected = at, seqs.stop
    if last is not None and any(damage.line > file.line_numbers[last] for damage in file.damage):
        yield _Hole(last, None)


def _filling(hole: _Hole, own: OtherCopy, other: OtherCopy) -> Sequence[bytes] | None:
    """The other copy must have the row before the hole, and the row after it unless it ends right there."""

    def place_of(at: int) -> int | None:
        seqs = own.seqs[at]
        return other.place_of(own.lines[at], seqs) if seqs else None

    if hole.before is None:
        stop = None if hole.after is None else place_of(hole.after)
        is_whole = stop is not None and other.seqs[0] == _HEADER and other.unbroken_end(0) > stop
        return other.lines[:stop] if is_whole else None
    if (start := place_of(hole.before)) is None:
        return None
    end = other.unbroken_end(start)
    if hole.after is None:
        return other.lines[start + 1 : end]
    if (stop := place_of(hole.after)) is not None:
        return other.lines[start + 1 : stop] if start < stop < end else None
    last, following = other.seqs[end - 1], own.seqs[hole.after]
    ends_right_there = end == len(other.lines) and last and following and last.stop == following.start
    return other.lines[start + 1 : end] if ends_right_there else None


def restored(file: LogFile, others: Sequence[OtherCopy]) -> Restored | None:
    """None if no copy fills any hole. Lines in a hole that are no rows give way to the rows that stood there."""
    own, origin = OtherCopy(file.lines), None
    fillings: dict[_Hole, Sequence[bytes]] = {}
    for hole in _holes(file, own):
        for other in others:
            if (filling := _filling(hole, own, other)) and len(filling) > len(fillings.get(hole, ())):
                fillings[hole], origin = filling, other.origin
    if not fillings:
        return None
    pieces: list[Sequence[bytes]] = []
    damage: list[Damage] = list(file.damage)
    done = shift = 0
    for (before, after), filling in fillings.items():
        start, stop = 0 if before is None else before + 1, len(file.lines) if after is None else after
        first = (0 if before is None else file.line_numbers[before]) + shift
        last = float("inf") if after is None else file.line_numbers[after] + shift
        added = len(filling) - (stop - start)
        damage = [
            each._replace(line=each.line + added * (each.line > last))
            for each in damage
            if not first < each.line <= last
        ]
        pieces += file.lines[done:start], filling
        done, shift = stop, shift + added
    lines = gathered(line for piece in (*pieces, file.lines[done:]) for line in piece)
    whole = structs.replace(
        LogFile(compressed=file.compressed, lines=lines, line_numbers=range(1, len(lines) + 1), context=file.context),
        damage=damage,
        is_stray=file.is_stray,
    )
    return Restored(whole, sum(map(len, fillings.values())), origin)
