"""Swaps whole lines in a file that may be damaged. Every frame without such a line keeps its bytes."""

import codecs
from collections.abc import Mapping

import zstandard

from sessiondoctor._codec import frames


def _swapped(text: bytes, changes: Mapping[bytes, bytes]) -> bytes:
    lines = text.split(b"\n")
    for at, line in enumerate(lines):
        bare = line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r")
        if bare in changes:
            lines[at] = line.replace(bare, changes[bare])
    return b"\n".join(lines)


def _whole_lines_from(blob: bytes, start: int, decoder: zstandard.ZstdDecompressor) -> tuple[int, bytes]:
    """The end of the fewest frames that finish a line, and their text. Damaged bytes have none."""
    end, text = start, bytearray()
    try:
        while end < len(blob) and not text.endswith(b"\n"):
            frame_end = frames.frame_end(blob, end)
            text += b"".join(frames.pieces(memoryview(blob)[end:frame_end], decoder))
            end = frame_end
    except (frames.Torn, frames.NotAFrame, zstandard.ZstdError):
        if end == start:
            following = blob.find(frames.MAGIC, start + 1)
            end = following if following > 0 else len(blob)
    return end, bytes(text)


def substituted(blob: bytes, changes: Mapping[bytes, bytes], *, only_the_header: bool) -> bytes:
    if not frames.looks_compressed(blob):
        return _swapped(blob, changes)
    decoder, compressor = zstandard.ZstdDecompressor(), zstandard.ZstdCompressor(write_checksum=True)
    parts, start = [], 0
    while start < len(blob):
        end, text = _whole_lines_from(blob, start, decoder)
        new_text = _swapped(text, changes)
        parts.append(blob[start:end] if new_text == text else compressor.compress(new_text))
        start = end
        if only_the_header and new_text != text:
            break
    return b"".join([*parts, blob[start:]])
