"""dsh's export ZIPs, read in place: their entry names hold colons, and are never used as paths."""

import io
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from sessiondoctor import _limits
from sessiondoctor._codec import reader
from sessiondoctor._errors import DoctorError, OverLimit
from sessiondoctor._store.layout import KEY_NAME, LOG_NAME, LOG_SUFFIXES, OWN_FOLDER

MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
Archive = Path | bytes


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        RuntimeError,
        ValueError,
        OverflowError,
    ) as error:
        raise DoctorError(f"the ZIP file cannot be read: {error}") from None


@lru_cache(maxsize=1)
def _cached(archive: Archive, process: int, stamp: object) -> zipfile.ZipFile:
    return zipfile.ZipFile(io.BytesIO(archive) if isinstance(archive, bytes) else archive)


def _opened(archive: Archive) -> zipfile.ZipFile:
    """One handle for all entries, but never one shared with a forked worker or kept past a change."""
    status = None if isinstance(archive, bytes) else archive.stat()
    return _cached(archive, os.getpid(), status and (status.st_ino, status.st_size, status.st_mtime_ns))


def close() -> None:
    _cached.cache_clear()


def entries(archive: Archive, max_size: int) -> list[zipfile.ZipInfo]:
    with _plain_errors():
        found = _opened(archive).infolist()
    if len(found) > _limits.ZIP_ENTRIES:
        raise OverLimit(f"the ZIP file has more than the limit of {_limits.ZIP_ENTRIES:,} entries")
    if sum(entry.file_size for entry in found) > max_size:
        raise OverLimit("the ZIP file unpacks to more than the size limit; --max-size raises the limit")
    # Python unpacks the other methods without a bound.
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in found):
        raise DoctorError("the ZIP file uses a compression other than deflate; zip it again with the default")
    return found


def _parts(entry: zipfile.ZipInfo) -> list[str]:
    return entry.filename.replace("\\", "/").split("/")


def _is_log(entry: zipfile.ZipInfo) -> bool:
    """`files/` holds what the user attached, which may be any JSON lines. A home holds our backups."""
    *folders, name = _parts(entry)
    is_ours = any(pair in ((OWN_FOLDER, "backups"), (OWN_FOLDER, "set-aside")) for pair in pairwise(folders))
    return name.endswith(LOG_SUFFIXES) and not (is_ours or "files" in folders[-3:-2] or "__MACOSX" in folders)


def logs_among(entries: list[zipfile.ZipInfo]) -> list[tuple[int, zipfile.ZipInfo]]:
    """With their positions. Of a session's generations, dsh opens only the newest."""
    newest: dict[object, tuple[tuple[int, bool], int]] = {}
    for index, entry in enumerate(entries):
        if _is_log(entry):
            *folders, name = _parts(entry)
            match = LOG_NAME.fullmatch(name) if folders[1:] and KEY_NAME.fullmatch(folders[-2]) else None
            session = tuple(folders) if match else index
            rank = (int(match[1] or 0), bool(match[2])) if match else (0, False)
            newest[session] = max(newest.get(session, (rank, index)), (rank, index))
    return [(index, entries[index]) for index in sorted(index for _, index in newest.values())]


def read(archive: Archive, index: int, max_size: int) -> bytes:
    with _plain_errors():
        opened = _opened(archive)
        entry = opened.infolist()[index]
        if entry.file_size > max(32 * _limits.MIB, 30 * entry.compress_size):
            with opened.open(entry) as file:
                reader.measure(iter(lambda: file.read(_limits.MIB), b""), max_size)
        with opened.open(entry) as file:
            return file.read(entry.file_size + 1)


def rewritten(archive: Archive, replacements: dict[int, bytes]) -> bytes:
    out = io.BytesIO()
    with _plain_errors(), zipfile.ZipFile(out, "w") as new:
        old = _opened(archive)
        new.comment = old.comment
        for index, entry in enumerate(old.infolist()):
            if index in replacements:
                new.writestr(copy(entry), replacements[index])
            else:
                with old.open(entry) as source, new.open(copy(entry), "w") as target:
                    shutil.copyfileobj(source, target)
    return out.getvalue()
