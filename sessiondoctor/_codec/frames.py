"""zstd frames: where they end, what they hold, and how to write them as dsh does."""

import codecs
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress

import zstandard

from sessiondoctor._codec.slices import Window

MAGIC = zstandard.FRAME_HEADER
TELLING_BYTES = 1 << 16  # how much of a file says whether it is compressed
Buffer = bytes | bytearray | memoryview

_PIECE = 1 << 17
# Small enough that one bad sector costs little, and that a wrong bit can still be searched for.
_FRAME_TEXT = 128 << 10
_LEVEL = 1  # quicker than dsh's 3, and in frames this large still smaller than what dsh writes


class Torn(Exception):
    """The data ends inside the frame."""


class NotAFrame(Exception):
    pass


def looks_like_text(blob: bytes) -> bool:
    return blob.startswith((b'{"', codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def looks_compressed(blob: bytes) -> bool:
    """Also if the first frame is damaged."""
    return MAGIC in blob[:TELLING_BYTES] and not looks_like_text(blob)


def spans(data: Window, at: int = 0) -> Iterator[tuple[int, int]]:
    """The start and the end of each frame from there on, as far as they are whole."""
    with suppress(Torn, NotAFrame):
        while at < len(data):
            start, at = at, frame_end(data, at)
            yield start, at


def has_checksum(blob: Buffer, start: int) -> bool:
    return bool(blob[start + 4] & 0b100)


def frame_end(blob: Buffer | Window, start: int) -> int:
    """Walk one frame's block headers (RFC 8878). A streaming decoder would pass torn and skippable frames silently."""
    size = len(blob)
    if size - start >= 4 and blob[start : start + 4] != MAGIC:
        raise NotAFrame
    if size - start <= 4:
        raise Torn
    flags = blob[start + 4]
    if flags & 0b11000:
        raise NotAFrame
    single_segment = flags >> 5 & 1
    at = start + 6 - single_segment + (0, 1, 2, 4)[flags & 3] + (single_segment, 2, 4, 8)[flags >> 6]
    block = 0
    while not block & 1:
        if at + 3 > size:
            raise Torn
        block = blob[at] | blob[at + 1] << 8 | blob[at + 2] << 16
        kind = block >> 1 & 3
        if kind == 3:
            raise NotAFrame
        at += 3 + (1 if kind == 1 else block >> 3)
    at += flags & 0b100
    if at > size:
        raise Torn
    return at


def whole_frames_end(blob: Buffer, at: int) -> int:
    try:
        while at < len(blob):
            at = frame_end(blob, at)
    except (Torn, NotAFrame):
        pass
    return at


def reader(data: Buffer, decoder: zstandard.ZstdDecompressor | None = None) -> zstandard.ZstdDecompressionReader:
    return (decoder or zstandard.ZstdDecompressor()).stream_reader(data, read_across_frames=True)


def pieces(data: Buffer, decoder: zstandard.ZstdDecompressor | None = None) -> Iterator[bytes]:
    """The text of consecutive frames, a bounded piece at a time. Raises ZstdError on damage."""
    text = reader(data, decoder)
    while piece := text.read(_PIECE):
        yield piece


def grouped(lines: Iterable[bytes], group_bytes: int) -> Iterator[list[bytes]]:
    group: list[bytes] = []
    size = 0
    for line in lines:
        group.append(line)
        size += len(line)
        if size >= group_bytes:
            yield group
            group, size = [], 0
    if group:
        yield group


def batches(header_line: bytes, lines: Iterable[bytes]) -> Iterator[bytes]:
    """The text of each frame to write: the header alone, then whole lines."""
    yield header_line + b"\n"
    for group in grouped(lines, _FRAME_TEXT):
        yield b"\n".join([*group, b""])


def encode(header_line: bytes, lines: Iterable[bytes], *, compressed: bool) -> bytes:
    compressor = zstandard.ZstdCompressor(_LEVEL, write_checksum=True)
    out = io.BytesIO()
    for text in batches(header_line, lines):
        out.write(compressor.compress(text) if compressed else text)
    return out.getvalue()


def holds_exactly(data: bytes, header_line: bytes, lines: Iterable[bytes], *, compressed: bool) -> bool:
    """Whether encoded bytes decode to these lines, in whole frames of which the first is the header alone."""
    if compressed:
        first = b"".join(pieces(data[: frame_end(data, 0)]))
        if first != header_line + b"\n" or whole_frames_end(data, 0) != len(data):
            return False
    decoded = reader(data) if compressed else io.BytesIO(data)
    return all(decoded.read(len(text)) == text for text in batches(header_line, lines)) and not decoded.read(1)
