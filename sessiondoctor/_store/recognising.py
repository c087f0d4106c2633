"""Tells dsh's logs from the other files that a repository or an archive holds."""

import codecs
import fnmatch
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sessiondoctor._codec import frames, reader
from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json
from sessiondoctor._paths import plain
from sessiondoctor._store.layout import LOG_NAME, LOG_SUFFIXES

HEAD_BYTES = 1 << 18  # enough for a header, also in a frame that holds more
_FIRST_ENTRY_NAME = slice(30, 90)
_EXPORT_NAME = re.compile(r"dsh-session-.*\.zip", re.IGNORECASE)
_OTHER_ARCHIVES = re.compile(rb"\x1f\x8b|BZh[1-9]|\xfd7zXZ|7z\xbc\xaf|Rar!|.{257}ustar", re.DOTALL)


def has_dshs_name(name: str) -> bool:
    return bool(LOG_NAME.fullmatch(name) or _EXPORT_NAME.fullmatch(name))


def starts_like_an_export(head: bytes) -> bool:
    """A ZIP file that was cut short has no directory, but still names its first entry."""
    return bool(LOG_NAME.match(head[_FIRST_ENTRY_NAME].decode("latin-1")))


def first_object_in(head: bytes) -> Json:
    with suppress(RecursionError):
        return loads_object(reader.first_line(head)) or {}
    return {}


def starts_with_a_header(head: bytes) -> bool:
    """Other agents' logs also start with the type `session`, but with other members. UTF-16 counts, to be reported."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        head = head.decode("utf-16", "ignore").encode()
    first = first_object_in(head)
    return first.get("type") == "session" and ("delegationDepth" in first or {"createdAt", "version"} <= first.keys())


def may_be_a_broken_log(name: str, head: bytes) -> bool:
    """For a file that the user has named."""
    first = first_object_in(head)
    is_a_row = first.get("type") == "session" or {"type", "seq", "time", "data"} <= first.keys()
    return name.endswith(LOG_SUFFIXES) or is_a_row or b'"type":"session"' in head[:64].replace(b"\0", b"")


def is_another_archive(name: str, head: bytes) -> bool:
    is_in_zstd = head.startswith(frames.MAGIC) and (".tar." in name or name.endswith(".tzst"))
    return is_in_zstd or (bool(_OTHER_ARCHIVES.match(head)) and not frames.looks_like_text(head))


def matches_any(path: Path, globs: Sequence[str], tops: Sequence[Path]) -> bool:
    """Whether a glob fits a run of the path's names below one of `tops`, or else the whole path."""
    if not globs:
        return False
    spellings = {plain(path).replace(os.sep, "/")}
    for top in tops:
        names = path.relative_to(top).parts if path.is_relative_to(top) else ()
        spellings |= {"/".join(names[start:stop]) for stop in range(len(names) + 1) for start in range(stop)}
    for glob in globs:
        pattern = glob.replace(os.sep, "/").removeprefix("./").removeprefix("**/").rstrip("/")
        if any(fnmatch.fnmatch(text, variant) for text in spellings for variant in (pattern, f"{pattern}/*")):
            return True
    return False
