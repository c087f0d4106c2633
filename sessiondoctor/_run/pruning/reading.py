"""Reads a log for a proof, which takes all of it."""

from contextlib import suppress
from pathlib import Path

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.log_text import LogText, read_log
from sessiondoctor._errors import EXTERNAL
from sessiondoctor._store import files


def read_whole(path: Path, max_size: int) -> LogText | None:
    """None unless every byte of the file is part of a row."""
    with suppress(*EXTERNAL):
        text = read_log(files.slices(path, max_size), max_size)
        is_damaged = text.damage or text.ends_mid_line or text.is_utf16
        if text.lines and not is_damaged and all(map(loads_object, text.lines)):
            return text
    return None
