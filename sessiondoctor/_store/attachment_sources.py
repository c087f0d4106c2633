"""Finds the images and files that belong with a log from elsewhere: in its archive, its export, or its home."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._log import Log
from sessiondoctor._store import archives, files
from sessiondoctor._store.attachments import HomeImages, Wanted, attachments_in, image_path
from sessiondoctor._store.sources import Source


@lru_cache(maxsize=1)
def _entries_by_digest(archive: archives.Archive, max_size: int) -> dict[str, tuple[int, str]]:
    entries = enumerate(archives.entries(archive, max_size))
    named = (
        (index, entry.filename) for index, entry in entries if not entry.is_dir() and "__MACOSX" not in entry.filename
    )
    return {digest: (index, name) for index, name in named for digest in re.findall("[0-9a-f]{64}", name)}


def _found(source: Source, wanted: Wanted, max_size: int) -> Source | None:
    if source.entry:
        entry = _entries_by_digest(source.archive, max_size).get(wanted.digest)
        return source._replace(entry=entry) if entry else None
    if isinstance(source.images, HomeImages):
        paths = wanted.paths(source.images.home)
    else:  # a subagent's log lies two folders below the top of an export
        patterns = f"media/*{wanted.digest}.*", f"files/*/{wanted.digest}/*"
        paths = [path for top in source.path.parents[:3] for pattern in patterns for path in top.glob(pattern)]
    return next((Source(path, unpacked=source.unpacked) for path in paths if path.is_file()), None)


def attachments_to_bring(source: Source, log: Log, home: Path, max_size: int) -> dict[Wanted, Source]:
    """Those that the home lacks. Each is read once now, so that a bad archive is found before anything is written."""
    found = {}
    for wanted in attachments_in(log.lines):
        if all(map(os.path.lexists, wanted.paths(home))) or (file := _found(source, wanted, max_size)) is None:
            continue
        if files.sha256(file.read(max_size)) == wanted.digest:
            found[wanted] = file
        elif file.entry:
            raise DoctorError(
                tr("{entry} in {path} is damaged; export the session again", entry=file.entry[1], path=file.path)
            )
    return found


def read_attachment(source: Source, wanted: Wanted, max_size: int) -> bytes | None:
    """None if the file is not with the log, or is not the one that it means."""
    with suppress(OSError, DoctorError):
        if (file := _found(source, wanted, max_size)) and files.sha256(data := file.read(max_size)) == wanted.digest:
            return data
    return None


def forget_archives() -> None:
    _entries_by_digest.cache_clear()
    archives.close()


class ImageFinder:
    """Reads the images that a log cites."""

    def __init__(self, source: Source, max_size: int) -> None:
        self._source, self._max_size = source, max_size
        self._in_media: dict[str, Path] = {}
        if not source.entry and source.piped is None:
            paths = (path for top in source.path.parents[:3] for path in top.glob("media/*"))
            self._in_media = {digest: path for path in paths for digest in re.findall("[0-9a-f]{64}", path.name)}

    def _file(self, digest: str) -> Source | None:
        if self._source.entry:
            return _found(self._source, Wanted(digest, None), self._max_size)
        if isinstance(self._source.images, HomeImages):
            return Source(image_path(self._source.images.home, digest))
        return Source(self._in_media[digest]) if digest in self._in_media else None

    def read(self, digest: str) -> bytes | None:
        """None if the file is gone, or is not the one that the log means."""
        try:
            file = self._file(digest)
            data = file.read(self._max_size) if file else None
        except (OSError, DoctorError):
            return None
        return data if data is not None and files.sha256(data) == digest else None
