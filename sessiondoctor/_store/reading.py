"""Reads a log that is only needed for a comparison."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.log_text import LogText, read_log
from sessiondoctor._codec.salvage import BitSearch
from sessiondoctor._errors import EXTERNAL
from sessiondoctor._store import files


def readable_lines(path: Path, max_size: int, bit_search: BitSearch | None = None) -> Sequence[bytes]:
    """All that can be read, on both sides of any damage."""
    return read_log(files.slices(path, max_size), max_size, bit_search=bit_search).lines


def read_whole(path: Path, max_size: int) -> LogText | None:
    """None unless every byte of the file is part of a row."""
    with suppress(*EXTERNAL):
        text = read_log(files.slices(path, max_size), max_size)
        is_damaged = text.damage or text.ends_mid_line or text.is_utf16
        if text.lines and not is_damaged and all(map(loads_object, text.lines)):
            return text
    return None
