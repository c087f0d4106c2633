"""Puts the frames that a log has lost back, from a copy of the same bytes. Neither file is held in memory."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import zstandard

from sessiondoctor._codec import frames
from sessiondoctor._codec.slices import Slices, Spliced, Window
from sessiondoctor._limits import MIB

_CHECKSUM_BYTES = 4


class AnotherWay(Exception):
    """What is left of the log's damaged frame shows that the copy has another frame in its place."""


class Splice(NamedTuple):
    data: Spliced
    rows: int  # that came from the copy
    is_open_ended: bool  # the last of them are not followed by a frame that both have
    has_new_header: bool


def _frames_from(data: Window, at: int) -> Iterator[tuple[int, bytes]]:
    return ((start, data[start:end]) for start, end in frames.spans(data, at))


def _lines_in(frame: bytes) -> int | None:
    """None if it does not verify."""
    with suppress(zstandard.ZstdError):
        return sum(piece.count(b"\n") for piece in frames.pieces(frame))
    return None


def _next_sound_frame(data: Window, start: int) -> tuple[int, bytes | None]:
    """Its place and bytes, or else the end of the data."""
    for block in range(start, len(data), MIB):
        searched, offset = data[block : block + MIB + len(frames.MAGIC) - 1], -1
        while (offset := searched.find(frames.MAGIC, offset + 1)) >= 0:
            with suppress(frames.Torn, frames.NotAFrame):
                frame = data[block + offset : frames.frame_end(data, block + offset)]
                if _lines_in(frame) is not None:
                    return block + offset, frame
    return len(data), None


def _is_another_frame(damaged: bytes, frame: bytes) -> bool:
    """Damage changes bytes where they stand. It does not give a frame both another length and another checksum."""
    written = damaged.rstrip(b"\0")
    if not written.startswith(frames.MAGIC) or damaged[: len(frame)].endswith(frame[-_CHECKSUM_BYTES:]):
        return False
    try:
        end = frames.frame_end(written, 0)
    except frames.Torn:
        return not frame.startswith(written) and _lines_in(written) is not None
    except frames.NotAFrame:
        return False
    return end != len(frame) and written[end : end + len(frames.MAGIC)] in (b"", frames.MAGIC)


class _Filling(NamedTuple):
    stop: int  # in the copy
    rows: int
    is_joined: bool  # the log's next sound frame follows it in the copy too


def _filling(start: int, their_frames: Iterator[tuple[int, bytes]], resumed: bytes | None) -> _Filling:
    """The copy's sound frames from `start`, up to the one with which the log goes on."""
    stop, rows = start, 0
    for place, frame in their_frames:
        if frame == resumed:
            return _Filling(stop, rows, True)
        if (lines := _lines_in(frame)) is None:
            break
        stop, rows = place + len(frame), rows + lines
    return _Filling(stop, rows, False)


def with_frames_of(own: Slices, other: Slices, *, may_lengthen: bool) -> Splice | None:
    """Fills each stretch without a sound frame that ends at a frame of both, and may fill one where the copy ends.

    Damaged bytes beyond the copy's end stay. No sound frame of `own` is dropped. None if there is nothing to fill.
    """
    ours, their_frames = Window(own), _frames_from(Window(other), 0)
    parts: list[Slices | range] = []
    at = kept_from = rows = 0
    is_open_ended = has_new_header = False
    for start, frame in their_frames:
        if ours[at : at + len(frame)] == frame:
            at += len(frame)
            continue
        resumed_at, resumed = _next_sound_frame(ours, at)
        filling = _filling(start, chain([(start, frame)], their_frames), resumed)
        size, damaged = filling.stop - start, resumed_at - at
        is_in_doubt = not filling.is_joined and size != damaged
        if is_in_doubt and _is_another_frame(ours[at : at + min(damaged, len(frame) + MIB)], frame):
            raise AnotherWay
        if not size or not (filling.is_joined or (may_lengthen and (resumed is None or size <= damaged))):
            break
        parts += range(kept_from, at), Spliced(other, [range(start, filling.stop)])
        rows, has_new_header = rows + filling.rows, has_new_header or start == 0
        if resumed is None or not filling.is_joined:
            kept_from, is_open_ended = min(at + size, resumed_at), True
            break
        kept_from, at = resumed_at, resumed_at + len(resumed)
    data = Spliced(own, [*parts, range(kept_from, len(own))])
    return Splice(data, rows, is_open_ended, has_new_header) if parts else None
