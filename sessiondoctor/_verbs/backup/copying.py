"""Copies the files of a home that its backup lacks, and checks some of the copies from earlier runs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from sessiondoctor._errors import ChangedMeanwhile, DoctorError, OutOfReach
from sessiondoctor._language import tr
from sessiondoctor._results import FileChange
from sessiondoctor._run.options import Progress
from sessiondoctor._run.results import FileResult, Result, result_at
from sessiondoctor._store import files
from sessiondoctor._store.backup_folder import BackupFolder
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.layout import id_of_folder
from sessiondoctor._store.originals import Original
from sessiondoctor._store.schedules import SCHEDULES_FILE, merged_schedules
from sessiondoctor._store.workspace_merging import MergingWorkspaces
from sessiondoctor._store.workspaces import LIST_FILE, Workspaces
from sessiondoctor._verbs.backup.following import Follower


class Backup(Struct):
    folder: Path
    is_first_run: bool
    sessions: int  # that the home has
    out_of_reach: list[OutOfReach]
    results: list[Result] = field(default_factory=list)  # for the files that were copied, or could not be
    copied_logs: int = 0
    copied_attachments: int = 0
    reread: int = 0  # copies from earlier runs
    replaced: int = 0  # those among them that were damaged


def _list_to_keep(home: Path, copy: Path, ids: set[str]) -> bytes | None:
    """Sessions that are gone from the home keep their place in it. A broken list never replaces a sound one."""
    own, earlier = files.read_if_present(home / LIST_FILE), files.read_if_present(copy / LIST_FILE)
    workspaces = MergingWorkspaces(copy, own)
    if own is None or (workspaces.is_broken and earlier is not None):
        return None
    workspaces.keep_the_others_of(Workspaces(copy, earlier), lambda session_id: session_id not in ids)
    return next((write.data[:] for write in workspaces.writes()), own)


class Copier:
    """One file that cannot be read or written never stops the others."""

    def __init__(self, backup: BackupFolder, inventory: Inventory, follower: Follower, done: Backup) -> None:
        self._backup, self._inventory, self._follower, self._done = backup, inventory, follower, done

    def _fail(self, path: Path, error: Exception) -> None:
        if isinstance(error, ChangedMeanwhile):
            error = DoctorError(tr("it was rewritten while it was being copied; run the backup again"))
        self._done.results.append(FileResult(path, self._inventory.home, error=error))

    def _copy(self, original: Original) -> FileChange | None:
        path, home, done = Path(original.path), self._inventory.home, self._done
        change = self._backup.update(original, partial(self._follower.is_superseded, original.name))
        if change and original.is_a_log:
            result = result_at(path, home, None)
            done.results.append(
                replace(result, id=id_of_folder(path.parent.name), outcome="updated", changes=(change,))
            )
            done.copied_logs += 1
        elif change:
            done.results.append(FileResult(path, home, outcome="updated", changes=(change,)))
            done.copied_attachments += 1
        return change

    def _reread(self, name: str, original: Original | None) -> None:
        """A copy whose hash was never noted is compared with its original."""
        self._done.reread += 1
        if is_sound := self._backup.is_sound(name):
            return
        if original and self._copy(original):
            self._done.replaced += 1
        elif is_sound is False and not self._backup.is_sound(name):
            error = DoctorError(
                tr("this copy is damaged, and the home no longer has what it held; move it out of the backup")
            )
            self._fail(self._backup.path_of(name), error)

    def copy_files(self, originals: Sequence[Original], progress: Progress | None) -> None:
        backup, by_name = self._backup, {original.name: original for original in originals}
        due = [original for original in originals if not backup.is_current(original)]
        sizes = {name: copy.size for name, copy in backup.held.items()}
        compared = {original.name for original in due if original.size}
        checks = [name for name in backup.index.due_for_a_check(sizes) if name not in compared]
        work: list[tuple[Path, int, Callable[[], object]]]
        work = [(Path(each.path), each.size, partial(self._copy, each)) for each in due]
        work += [(backup.path_of(name), sizes[name], partial(self._reread, name, by_name.get(name))) for name in checks]
        total, done = sum(size for _, size, _ in work), 0
        for path, size, step in work:
            try:
                step()
            except (OSError, DoctorError) as error:
                self._fail(path, error)
            if progress:
                progress(done := done + size, total)

    def _lists(self, home: Path) -> Iterator[FileChange]:
        name, ids = home.relative_to(self._inventory.home), set(self._inventory.folders_by_id)
        copy = self._backup.folder / name
        yield from self._backup.replace_document((name / LIST_FILE).as_posix(), _list_to_keep(home, copy, ids))
        schedules = merged_schedules(home, copy, lambda session_id: session_id not in ids)
        yield from self._backup.replace_document((name / SCHEDULES_FILE).as_posix(), schedules)

    def copy_lists(self, moves: list[FileChange]) -> None:
        """The sidebar's and the schedules. Their receipts go with those of the copies that were moved."""
        changes = list(moves)
        for home in self._inventory.homes:
            try:
                changes += self._lists(home)
            except (OSError, DoctorError) as error:
                self._fail(home / "storages", error)
        if changes:
            home = self._inventory.home
            self._done.results.append(FileResult(home, home, outcome="updated", changes=tuple(changes)))
