"""The folder that `doctor backup` keeps: a second home, in plain files, from which nothing is ever deleted."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec.jsjson import dumps, loads_object
from sessiondoctor._codec.slices import Slices, Spliced, chunks
from sessiondoctor._codec.values import string
from sessiondoctor._codec.whole_frames import complete_size
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._results import FileChange
from sessiondoctor._store import files
from sessiondoctor._store.attachments import FOLDERS_OF_ATTACHMENTS
from sessiondoctor._store.homes import store_roots
from sessiondoctor._store.layout import LOG_NAME, LOG_SUFFIXES, OWN_FOLDER, SIGNS_OF_A_HOME, is_a_renamed_log
from sessiondoctor._store.workspaces import LIST_FILE, Workspaces

INDEX = "doctor-backup.json"  # marks the folder as ours, and says which files are as they were
LAST_BACKUP = "last-backup.json"  # in the home's own folder of the doctor
_STILL_BEING_WRITTEN = 600  # seconds. A log that has been unfinished for longer is broken, and is copied as it is.


class Original(NamedTuple):
    """A file of the home. Plain strings, since a run that finds nothing new does little but make these."""

    path: str
    name: str  # its path in the backup
    stamp: list[int]  # changes whenever the file is written

    @property
    def is_a_log(self) -> bool:
        return self.name.startswith("sessions/")


class LastBackup(NamedTuple):
    folder: Path
    time: str


def last_backup(home: Path) -> LastBackup | None:
    with suppress(OSError, DoctorError):
        noted = loads_object(files.read(home / OWN_FOLDER / LAST_BACKUP)) or {}
        if (folder := string(noted.get("folder"))) and "\0" not in folder:
            return LastBackup(Path(folder), string(noted.get("time")) or "")
    return None


def _files_under(folder: str, name: str, depth: int, unreadable: dict[Path, OSError]) -> Iterator[Original]:
    """As for dsh, a link to a folder leads nowhere."""
    try:
        with os.scandir(folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.is_dir(follow_symlinks=False) and depth:
                    yield from _files_under(entry.path, f"{name}/{entry.name}", depth - 1, unreadable)
                elif entry.is_file() and not entry.name.endswith((".tmp", ".lock")):
                    facts = entry.stat()
                    stamp = [facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns]
                    yield Original(entry.path, f"{name}/{entry.name}", stamp)
    except FileNotFoundError:
        pass
    except OSError as error:
        unreadable[Path(folder)] = error


def originals_in(home: Path, unreadable: dict[Path, OSError]) -> Iterator[Original]:
    """Attachments come last, so that all which the logs cite are among them."""
    for root in store_roots(home):
        for found in _files_under(str(root), "sessions", 2, unreadable):
            name = found.name.rpartition("/")[2]
            if name.endswith(LOG_SUFFIXES) or is_a_renamed_log(name):
                yield found
    for name in FOLDERS_OF_ATTACHMENTS:
        yield from _files_under(str(home / name), name, 3, unreadable)


def _complete_part(original: Original) -> Slices:
    data = files.FileSlices(Path(original.path), original.stamp[0])
    if not original.is_a_log or time.time() - original.stamp[1] / 1e9 > _STILL_BEING_WRITTEN:
        return data
    return Spliced(data, [range(complete_size(data))])


def _continues(data: Slices, copy: Path) -> bool:
    if files.size_of(copy) > len(data):
        return False
    with files.open_regular(copy) as file:
        return all(chunk.startswith(file.read(len(chunk))) for chunk in chunks(data))


def _name_for_an_earlier_copy(folder: Path, name: str, digest: str) -> Path:
    """dsh ignores such a log. `import` takes in whatever only it holds."""
    stem, dot, suffixes = name.partition(".json")
    return folder / f"{stem}.earlier-{digest[:8]}{dot}{suffixes}"


def _refuse_a_wrong_place(folder: Path, home: Path) -> None:
    real = Path(os.path.realpath(folder))
    if any(real.is_relative_to(os.path.realpath(own)) for own in (home, *store_roots(home))):
        raise DoctorError(
            tr("{path} lies inside the home, and would be lost with it; choose another folder", path=folder)
        )
    if os.path.lexists(folder) and not folder.is_dir():
        raise DoctorError(tr("{path} is not a folder", path=folder))
    if not (folder / INDEX).exists() and any((folder / name).exists() for name in ("sessions", *SIGNS_OF_A_HOME)):
        raise DoctorError(tr("{path} looks like a dsh home, and is no backup; choose an empty folder", path=folder))


class BackupFolder:
    def __init__(self, folder: Path, home: Path, *, dry_run: bool) -> None:
        _refuse_a_wrong_place(folder, home)
        self.folder, self._home, self._dry_run = folder, home, dry_run
        self._stamps: dict[str, list[int]] = {}

    def begin(self) -> None:
        """Call under the folder's lock. An index that cannot be read only costs a comparison of each file."""
        text = files.read_if_present(self.folder / INDEX)
        stamps = (loads_object(text or b"") or {}).get("files")
        self._stamps = stamps if isinstance(stamps, dict) else {}
        if text is None:
            self._put(self.folder / INDEX, b"{}")

    def _put(self, path: Path, data: Slices) -> None:
        if not self._dry_run:
            files.make_folder(path.parent)
            files.put(path, data)

    def is_current(self, original: Original) -> bool:
        if self._stamps.get(original.name) != original.stamp:
            return False
        try:
            return os.stat(f"{self.folder}/{original.name}").st_size == original.stamp[0]
        except OSError:
            return False

    def _keep(self, copy: Path, digest: str) -> Path:
        kept = _name_for_an_earlier_copy(copy.parent, copy.name, digest)
        if not self._dry_run and files.hash_of(kept) != digest:
            files.copy(copy, files.free_name(kept), digest)
        return kept

    def update(self, original: Original) -> FileChange | None:
        """None if the copy was as it should be."""
        data, copy = _complete_part(original), self.folder / original.name
        before, after, kept, change = files.hash_of(copy), files.sha256(data), None, None
        # An attachment is named after its content, so a copy that fits its name is the sound one.
        if len(data) and before != after and (original.is_a_log or before not in copy.parts[-2:]):
            if before and not _continues(data, copy):
                kept = plain(self._keep(copy, before))
            self._put(copy, data)
            change = FileChange(path=plain(copy), sha256_before=before, sha256_after=after, backup=kept)
        if len(data) == original.stamp[0]:
            self._stamps[original.name] = original.stamp
        return change

    def follow_moves(self, logs: list[Original]) -> Iterator[FileChange]:
        """A session's copies go along to its new workspace, or a restore could put it back in the old one."""
        folders = {original.name.rpartition("/")[0] for original in logs}
        by_id = {folder.rpartition("/")[2]: folder for folder in folders if folder.count("/") == 2}
        for name in list(self._stamps):
            folder, _, file = name.rpartition("/")
            new_folder = by_id.get(folder.rpartition("/")[2]) if name.startswith("sessions/") else None
            if new_folder is None or folder in folders or not LOG_NAME.fullmatch(file) or ".." in name.split("/"):
                continue
            for old in sorted((self.folder / folder).glob("session*")):
                kept = _name_for_an_earlier_copy(self.folder / new_folder, old.name, files.hash_of(old) or "")
                kept = files.free_name(kept)
                if not self._dry_run:
                    files.move(old, kept)
                yield FileChange(path=plain(old), moved_to=plain(kept))
            del self._stamps[name]

    def update_the_list(self) -> FileChange | None:
        """Sessions that are gone from the home keep their place in it. A broken list never replaces a sound one."""
        path = self.folder / LIST_FILE
        own, earlier = files.read_if_present(self._home / LIST_FILE), files.read_if_present(path)
        if own is None or own == earlier:
            return None
        workspaces = Workspaces(self.folder, own)
        if workspaces.is_broken and earlier is not None:
            return None
        workspaces.keep_the_others_of(Workspaces(self.folder, earlier))
        data = next((write.data[:] for write in workspaces.writes()), own)
        if data == earlier:
            return None
        self._put(path, data)
        before = None if earlier is None else files.sha256(earlier)
        return FileChange(path=plain(path), sha256_before=before, sha256_after=files.sha256(data))

    def finish(self) -> bytes:
        """Returns the note by which the home knows of this backup."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self._put(self.folder / INDEX, dumps({"time": now, "files": self._stamps}))
        return dumps({"folder": plain(self.folder), "time": now})
