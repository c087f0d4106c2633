"""Proves, from the logs, which old generations and attachments nothing needs any more."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.log_text import LogText, read_log
from sessiondoctor._codec.slices import chunks
from sessiondoctor._conversation.comparing import missing_from
from sessiondoctor._errors import EXTERNAL, DoctorError
from sessiondoctor._language import tr
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._run.options import Options
from sessiondoctor._run.sessions import examined
from sessiondoctor._store import files
from sessiondoctor._store.listing import Folder, Store
from sessiondoctor._store.prunable import DIGEST, Prunable, files_that_may_cite, kept_logs, old_attachments
from sessiondoctor._store.sources import source_of
from sessiondoctor._store.sqlite import databases

_LONGEST_CITATION = 64


class AllAttachmentsStay(DoctorError):
    """The message says why."""


def _read_whole(path: Path, options: Options) -> LogText | None:
    with suppress(*EXTERNAL):
        text = read_log(files.slices(path, options.max_size), options.max_size)
        if (
            text.lines
            and not (text.damage or text.ends_mid_line or text.is_utf16)
            and all(map(loads_object, text.lines))
        ):
            return text
    return None


def old_generations(store: Store, folder: Folder, before: float, options: Options) -> Iterator[Prunable]:
    source = source_of(store, folder)
    assert source.stored is not None
    older = [path for path in source.stored.older if files.modified_at(path) <= before]
    if not older or folder.strays or not folder.header or store.folder_for(folder.header) != folder.path:
        return
    with suppress(*EXTERNAL):  # then nothing is proved
        patient, digest = OpenSession.of(source, options).patient_and_hash()
        if examined(source, patient).problems:
            return
        for path in older:
            old_digest, text = files.hash_of(path), _read_whole(path, options)
            if old_digest and text and not missing_from([patient.file.lines], text.lines):
                based_on = ((source.path, digest), (path, old_digest))
                yield Prunable("old-generation", path, files.size_of(path), folder.id, based_on=based_on)


def _digests_in(path: Path, options: Options) -> Iterator[bytes]:
    """Wherever they stand, since a tool's call may name an attached file by its path."""
    if ".jsonl" not in path.name and not path.name.endswith(".zstd"):
        data, tail = files.slices(path), b""
        for chunk in chunks(data):
            yield from DIGEST.findall(tail + chunk)
            tail = chunk[-_LONGEST_CITATION:]
    elif text := _read_whole(path, options):
        yield from (digest for line in text.lines for digest in DIGEST.findall(line))
    else:
        raise AllAttachmentsStay(tr("{path} cannot be read whole", path=path))


def uncited_attachments(
    home: Path, stores: Sequence[Store], going: Collection[Path], before: float, options: Options
) -> list[Prunable]:
    """Raises AllAttachmentsStay if some log is out of reach."""
    candidates = old_attachments(home, before)
    if not candidates:
        return []
    for path in (path for store in stores for path in (*store.unlistable, *store.links, *databases(store.root))):
        raise AllAttachmentsStay(tr("{path} cannot be read whole", path=path))
    if not any(store.folders for store in stores):  # a disk may not be mounted
        raise AllAttachmentsStay(tr("the home has no session"))
    for path in kept_logs(home, going):
        raise AllAttachmentsStay(tr("the backup {path} stays, and may need them", path=path))
    for path in files_that_may_cite(home).keys() - going:
        for digest in _digests_in(path, options):
            candidates.pop(digest.decode(), None)
    return [path for paths in candidates.values() for path in paths]
