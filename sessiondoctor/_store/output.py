"""Writes a file that the user named with `-o`. It never replaces anything that has other content."""

from pathlib import Path

from sessiondoctor._errors import DoctorError, reason_for, with_its_cause
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute
from sessiondoctor._results import FileChange
from sessiondoctor._store import files
from sessiondoctor._store.layout import LOG_SUFFIXES
from sessiondoctor._store.listing import is_store_root


def write_output(path: Path, data: bytes, *, dry_run: bool = False) -> FileChange:
    path = absolute(path)
    if any(map(is_store_root, path.parents[1:3])) and path.name.endswith(LOG_SUFFIXES):
        raise DoctorError(
            tr("{path} is inside a dsh store, where a stray log breaks every session; choose another place", path=path)
        )
    try:
        before = files.hash_of(path)
        if before not in (None, files.sha256(b""), files.sha256(data)):
            raise DoctorError(
                tr("{path} exists, and the doctor overwrites nothing; remove it, or choose another name", path=path)
            )
        if not dry_run:
            files.put(path, data, for_folder_owner=False)
    except OSError as error:
        text = tr("cannot write {path}: {reason}", path=path, reason=reason_for(error))
        raise DoctorError(with_its_cause(text, error)) from None
    return FileChange(path=str(path), sha256_before=before, sha256_after=files.sha256(data))
