"""Puts the frames that a log has lost back, from a copy of the same bytes. Neither file is held in memory."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import zstandard

from sessiondoctor._codec import frames
from sessiondoctor._codec.slices import Slices, Spliced, Window
from sessiondoctor._limits import MIB

_MOST_TO_FILL = 32 * MIB  # the fillings are held in memory


class Splice(NamedTuple):
    data: Spliced
    fillings: list[bytes]


def _frames_from(data: Window, at: int) -> Iterator[tuple[int, bytes]]:
    with suppress(frames.Torn, frames.NotAFrame):
        while at < len(data):
            end = frames.frame_end(data, at)
            yield at, data[at:end]
            at = end


def _next_sound_frame(data: Window, start: int) -> tuple[int, bytes] | None:
    """Within a stretch that is short enough to be filled."""
    for block in range(start, min(len(data), start + _MOST_TO_FILL), MIB):
        searched, offset = data[block : block + MIB + len(frames.MAGIC) - 1], -1
        while (offset := searched.find(frames.MAGIC, offset + 1)) >= 0:
            with suppress(frames.Torn, frames.NotAFrame, zstandard.ZstdError):
                frame = data[block + offset : frames.frame_end(data, block + offset)]
                for _ in frames.pieces(frame):
                    pass
                return block + offset, frame
    return None


def with_frames_of(own: Slices, other: Slices) -> Splice | None:
    """None unless each stretch in which the two differ holds no sound frame of `own`, and ends at a frame of both."""
    ours, theirs = Window(own), Window(other)
    their_frames = _frames_from(theirs, 0)
    parts: list[bytes | range] = []
    fillings: list[bytes] = []
    at = kept_from = 0
    for start, frame in their_frames:
        if at == len(own):
            break
        if ours[at : at + len(frame)] != frame:
            resumed_at, frame = _next_sound_frame(ours, at) or (at, b"")
            stop = next((place for place, later in their_frames if later == frame), None) if frame else None
            if stop is None or stop - start + sum(map(len, fillings)) > _MOST_TO_FILL:
                return None
            fillings.append(other[start:stop])
            parts += range(kept_from, at), fillings[-1]
            at = kept_from = resumed_at
        at += len(frame)
    return Splice(Spliced(own, [*parts, range(kept_from, len(own))]), fillings) if fillings else None
