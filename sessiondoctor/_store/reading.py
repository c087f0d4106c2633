"""Reads a log that is only needed for a comparison."""

import codecs
from contextlib import suppress
from pathlib import Path

from sessiondoctor._codec import frames, reader
from sessiondoctor._codec.salvage import BitSearch
from sessiondoctor._store import files


def size_of(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def lines_in(blob: bytes, max_size: int, bit_search: BitSearch | None = None) -> list[bytes]:
    """All that can be read, on both sides of any damage."""
    decoded = reader.decode(blob, compressed=frames.looks_compressed(blob), max_size=max_size, bit_search=bit_search)
    lines = (line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r") for line in (*decoded.lines, decoded.unterminated))
    return [line for line in lines if line and not line.isspace()]


def readable_lines(path: Path, max_size: int) -> list[bytes]:
    return lines_in(files.read(path, max_size), max_size)
