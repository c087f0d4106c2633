"""Reads ZIP files in place. The entry names of dsh's exports hold colons, and are never used as paths."""

from __future__ import annotations

import io
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from sessiondoctor import _limits
from sessiondoctor._codec import reader
from sessiondoctor._codec.values import Json
from sessiondoctor._errors import DoctorError, OverLimit
from sessiondoctor._language import tr
from sessiondoctor._store import files
from sessiondoctor._store.layout import LOG_NAME, LOG_SUFFIXES, OWN_FOLDER, is_a_renamed_log
from sessiondoctor._store.recognising import HEAD_BYTES, first_object_in, starts_with_a_header

if TYPE_CHECKING:
    import zipfile

MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_STORED, _DEFLATED = 0, 8
_BOUNDED = (_STORED, _DEFLATED)  # Python unpacks the other methods without a bound
Archive = Path | bytes


@contextmanager
def _plain_errors() -> Iterator[None]:
    import zipfile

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
        raise DoctorError(tr("the ZIP file cannot be read: {error}", error=error)) from None


@lru_cache(maxsize=1)
def _cached(archive: Archive, process: int, stamp: object) -> zipfile.ZipFile:
    import zipfile

    return zipfile.ZipFile(io.BytesIO(archive) if isinstance(archive, bytes) else archive)


def _opened(archive: Archive) -> zipfile.ZipFile:
    """One handle for all entries, but never one shared with a forked worker or kept past a change."""
    status = None if isinstance(archive, bytes) else archive.stat()
    return _cached(archive, os.getpid(), status and (status.st_ino, status.st_size, status.st_mtime_ns))


def is_zip_file(path: Path) -> bool:
    with suppress(OSError, DoctorError), files.open_regular(path) as file:
        return file.read(len(MAGIC[0])) in MAGIC
    return False


def close() -> None:
    _cached.cache_clear()


def entries(archive: Archive, max_size: int) -> list[zipfile.ZipInfo]:
    with _plain_errors():
        found = _opened(archive).infolist()
    if len(found) > _limits.ZIP_ENTRIES:
        raise OverLimit(tr("the ZIP file has more than the limit of {limit:,} entries", limit=_limits.ZIP_ENTRIES))
    if sum(entry.file_size for entry in found) > max_size:
        raise OverLimit(tr("the ZIP file unpacks to more than the size limit; --max-size raises the limit"))
    if any(entry.compress_type not in _BOUNDED for entry in found):
        raise DoctorError(tr("the ZIP file uses a compression other than deflate; zip it again with the default"))
    return found


def names_of(entry: zipfile.ZipInfo) -> list[str]:
    return entry.filename.replace("\\", "/").split("/")


def _head(archive: Archive, entry: zipfile.ZipInfo) -> bytes:
    if entry.compress_type in _BOUNDED:
        with suppress(DoctorError), _plain_errors(), _opened(archive).open(entry) as file:
            return file.read(HEAD_BYTES)
    return b""


def is_never_a_log(entry: zipfile.ZipInfo) -> bool:
    """`files/` holds what the user attached, which may be any JSON lines. A home holds our backups."""
    folders = names_of(entry)[:-1]
    is_ours = any(pair in ((OWN_FOLDER, "backups"), (OWN_FOLDER, "set-aside")) for pair in pairwise(folders))
    return is_ours or "files" in folders[-3:-2] or "__MACOSX" in folders


def _is_log(archive: Archive, entry: zipfile.ZipInfo) -> bool:
    name = names_of(entry)[-1]
    if is_never_a_log(entry) or not (name.endswith(LOG_SUFFIXES) or is_a_renamed_log(name)):
        return False
    return bool(LOG_NAME.fullmatch(name)) or starts_with_a_header(_head(archive, entry))


def header_of(archive: Archive, index: int) -> Json:
    return first_object_in(_head(archive, _opened(archive).infolist()[index]))


def logs_in(archive: Archive) -> list[tuple[int, zipfile.ZipInfo]]:
    """With their positions."""
    with _plain_errors():
        found = _opened(archive).infolist()
    return [(index, entry) for index, entry in enumerate(found) if _is_log(archive, entry)]


def chunks_of(archive: Archive, index: int) -> Iterator[bytes]:
    with _plain_errors():
        opened = _opened(archive)
        with opened.open(opened.infolist()[index]) as file:
            yield from iter(lambda: file.read(_limits.MIB), b"")


def read(archive: Archive, index: int, max_size: int) -> bytes:
    with _plain_errors():
        opened = _opened(archive)
        entry = opened.infolist()[index]
        if entry.file_size > max(32 * _limits.MIB, _limits.SWELLING * entry.compress_size):
            reader.measure(chunks_of(archive, index), max_size)
        with opened.open(entry) as file:
            return file.read(entry.file_size + 1)


def rewrite(archive: Archive, replacements: Mapping[int, bytes | None], added: Mapping[str, bytes]) -> bytes:
    """An entry whose replacement is None is left out."""
    import shutil
    import zipfile

    out = io.BytesIO()
    with _plain_errors(), zipfile.ZipFile(out, "w") as new:
        old = _opened(archive)
        new.comment = old.comment
        for index, entry in enumerate(old.infolist()):
            if (data := replacements.get(index)) is not None:
                new.writestr(copy(entry), data)
            elif index not in replacements:
                with old.open(entry) as source, new.open(copy(entry), "w") as target:
                    shutil.copyfileobj(source, target)
        for name, data in added.items():
            new.writestr(name, data, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def pack(entries: Iterable[tuple[str, bytes]]) -> bytes:
    """Packs files as dsh's own export does. With no dates, so that the same session gives the same bytes."""
    import zipfile

    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in entries:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()
