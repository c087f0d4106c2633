"""Reads a log that is only needed for a comparison."""

from collections.abc import Sequence
from pathlib import Path

from sessiondoctor._codec.log_text import read_log
from sessiondoctor._codec.salvage import BitSearch
from sessiondoctor._store import files


def readable_lines(path: Path, max_size: int, bit_search: BitSearch | None = None) -> Sequence[bytes]:
    """All that can be read, on both sides of any damage."""
    return read_log(files.slices(path, max_size), max_size, bit_search=bit_search).lines
