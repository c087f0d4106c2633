"""The folder that `doctor backup` keeps: a second home, in plain files. No sound copy in it is ever deleted."""

import os
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from sessiondoctor._codec.slices import Slices, Spliced, continues
from sessiondoctor._codec.whole_frames import complete_size
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._results import FileChange
from sessiondoctor._store import files
from sessiondoctor._store.backup_index import Copy, Index
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.layout import BACKUP_INDEX, REMOVED_MARK, SIGNS_OF_A_HOME
from sessiondoctor._store.originals import Original, originals_in

_EARLIER_MARKS = re.compile(r"(?:\.earlier-[0-9a-f]{8})+(?=\.json[^/]*$)")
_STILL_BEING_WRITTEN = 600  # seconds. A log that has been unfinished for longer is broken, and is copied as it is.


def _complete_part(original: Original) -> Slices:
    data = files.FileSlices(Path(original.path), original.size)
    if not original.is_a_log or time.time() - original.stamp[1] / 1e9 > _STILL_BEING_WRITTEN:
        return data
    return Spliced(data, [range(complete_size(data))])


def name_for_an_earlier_copy(name: str, digest: str, *, is_superseded: bool = False) -> str:
    """dsh ignores such a log. A restore takes in whatever only it holds, unless the user has had it replaced."""
    folder, _, file = name.rpartition("/")
    stem, dot, suffixes = file.partition(".json")
    return f"{folder}/{stem}.earlier-{digest[:8]}{dot}{suffixes}{'.bak' if is_superseded else ''}"


def refuse_a_wrong_place(folder: Path, inventory: Inventory) -> None:
    if any(files.lies_in(folder, own) for own in (inventory.home, *inventory.homes_by_root)):
        raise DoctorError(
            tr("{path} lies inside the home, and would be lost with it; choose another folder", path=folder)
        )
    if os.path.lexists(folder) and not folder.is_dir():
        raise DoctorError(tr("{path} is not a folder", path=folder))
    if not (folder / BACKUP_INDEX).exists() and any(
        (folder / name).exists() for name in ("sessions", *SIGNS_OF_A_HOME)
    ):
        raise DoctorError(tr("{path} looks like a dsh home, and is no backup; choose an empty folder", path=folder))


class BackupFolder:
    """Make it under the folder's lock. Files are known by their names, which are paths with forward slashes."""

    def __init__(self, folder: Path, *, dry_run: bool) -> None:
        self.folder, self._dry_run = folder, dry_run
        self.is_new = not files.exists(folder / BACKUP_INDEX)
        if self.is_new:
            self._put(folder / BACKUP_INDEX, b"{}")
        self.index, self.unreadable = Index.read(folder), dict[Path, OSError]()
        self.index.runs += 1
        own = Inventory(folder)
        names = {root: root.relative_to(folder).as_posix() for root in own.roots if root.is_relative_to(folder)}
        self.held = {copy.name: copy for copy in originals_in(own, names, self.unreadable)}
        self._moved_from: dict[str, str] = {}  # a dry run finds a copy where it was

    def path_of(self, name: str) -> Path:
        return self.folder / (self._moved_from.get(name, name) if self._dry_run else name)

    def _put(self, path: Path, data: Slices) -> None:
        """The folder may be a group's, or on a share. Only root can give its files to the folder's owner."""
        if not self._dry_run:
            files.make_folder(path.parent)
            files.put(path, data, for_folder_owner=files.is_root())

    def _put_copy(self, name: str, data: Slices, digest: str, *, is_a_log: bool) -> None:
        self._put(self.folder / name, data)
        if not self._dry_run and files.hash_of(self.folder / name) != digest:
            raise DoctorError(tr("its copy in the backup does not read back as it was written"))
        self.held[name] = Original(str(self.folder / name), name, [len(data)], is_a_log)
        self.index.copies[name] = Copy(len(data), digest, self.index.runs)

    def make_home(self, name: str) -> None:
        """An agent's home is known by its folder `storages`."""
        if not self._dry_run:
            files.make_folder(self.folder / name / "storages")

    def is_current(self, original: Original) -> bool:
        held = self.held.get(original.name)
        return held is not None and held.size == original.size and self.index.files.get(original.name) == original.stamp

    def _hash_of(self, name: str) -> str | None:
        """None if there is no such copy, or the disk cannot give it back."""
        try:
            return files.hash_of(self.path_of(name))
        except PermissionError:
            raise
        except OSError:
            return None

    def is_sound(self, name: str) -> bool | None:
        """Rereads a copy. None if its hash had never been noted."""
        digest, noted = self._hash_of(name), self.index.copies.get(name)
        if digest and (noted is None or noted.sha256 == digest):
            self.index.copies[name] = Copy(self.held[name].size, digest, self.index.runs)
            return True if noted else None
        return False

    def _starts_with_what_was_copied(self, data: Slices, name: str) -> bool:
        """By the noted hash, so it also holds for a copy that the disk has spoilt since."""
        noted = self.index.copies.get(name)
        if noted is None or noted.size > len(data):
            return False
        return files.sha256(Spliced(data, [range(noted.size)])) == noted.sha256

    def _keep(self, original: Original, old: Slices, *, is_superseded: bool) -> str:
        """Returns the path under which the old copy stays."""
        digest = files.sha256(old)
        kept = name_for_an_earlier_copy(original.name, digest, is_superseded=is_superseded)
        while files.hash_of(self.folder / kept) not in (None, digest):
            kept = name_for_an_earlier_copy(kept.removesuffix(".bak"), digest, is_superseded=is_superseded)
        self._put_copy(kept, old, digest, is_a_log=original.is_a_log)
        return plain(self.folder / kept)

    def update(self, original: Original, is_superseded: Callable[[Path], bool]) -> FileChange | None:
        """None if the copy was as it should be. `is_superseded` is asked of a copy that the log does not continue."""
        name, data, copy = original.name, _complete_part(original), self.path_of(original.name)
        before, after, change = self._hash_of(name), files.sha256(data), None
        # An attachment is named after its content, so a copy that fits its name is the sound one.
        if before and (before == after or (not original.is_a_log and before in name.split("/")[-2:])):
            self.index.copies[name] = Copy(files.size_of(copy), before, self.index.runs)
        elif len(data):
            kept = None
            may_hold_more = files.exists(copy) and not self._starts_with_what_was_copied(data, name)
            if may_hold_more and not continues(data, old := files.slices(copy)):
                kept = self._keep(original, old, is_superseded=is_superseded(copy))
            self._put_copy(name, data, after, is_a_log=original.is_a_log)
            change = FileChange(path=plain(self.folder / name), sha256_before=before, sha256_after=after, backup=kept)
        if len(data) == original.size:
            self.index.files[name] = original.stamp
        return change

    def move_copy(self, name: str, new_name: str) -> FileChange:
        new_path = files.free_name(self.folder / new_name)
        new_name = new_path.relative_to(self.folder).as_posix()
        if not self._dry_run:
            files.move(self.folder / name, new_path)
        self._moved_from[new_name] = self._moved_from.pop(name, name)
        self.held[new_name] = self.held.pop(name)._replace(name=new_name)
        self.index.files.pop(name, None)
        if name in self.index.copies:
            self.index.copies[new_name] = self.index.copies.pop(name)
        return FileChange(path=plain(self.folder / name), moved_to=plain(new_path))

    def is_marked_removed(self, session_folder: str) -> bool:
        return os.path.lexists(os.path.join(self.folder, *session_folder.split("/"), REMOVED_MARK))

    def mark(self, session_folder: str, *, is_removed: bool) -> FileChange:
        path, empty = self.folder / session_folder / REMOVED_MARK, files.sha256(b"")
        if is_removed:
            self._put(path, b"")
            return FileChange(path=plain(path), sha256_after=empty)
        if not self._dry_run:
            files.delete(path)
        return FileChange(path=plain(path), sha256_before=empty)

    def replace_document(self, name: str, data: bytes | None) -> Iterable[FileChange]:
        """For dsh's lists, of which only the newest is of use. None leaves it as it is."""
        earlier = files.read_if_present(self.folder / name)
        if data is None or data == earlier:
            return ()
        self._put(self.folder / name, data)
        before = None if earlier is None else files.sha256(earlier)
        return [FileChange(path=plain(self.folder / name), sha256_before=before, sha256_after=files.sha256(data))]

    def log_sizes(self) -> dict[str, int]:
        """The most that the backup holds of each log, in its copy or in an earlier one that a restore would take in."""
        sizes: dict[str, int] = {}
        for name, copy in self.held.items():
            if copy.is_a_log and not name.endswith(".bak"):
                own_name = _EARLIER_MARKS.sub("", name)
                sizes[own_name] = max(copy.size, sizes.get(own_name, 0))
        return sizes

    def save_index(self) -> None:
        index = self.index
        index.files = {name: stamp for name, stamp in index.files.items() if name in self.held}
        index.copies = {name: copy for name, copy in index.copies.items() if name in self.held}
        self._put(self.folder / BACKUP_INDEX, index.as_text())
