"""`backup`: brings a second home up to date. It takes none of dsh's locks, and so works while dsh runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from sessiondoctor._errors import ChangedMeanwhile, DoctorError, OutOfReach
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute, plain
from sessiondoctor._results import FileChange, Report
from sessiondoctor._run.examining import why_unchecked
from sessiondoctor._run.options import Progress
from sessiondoctor._run.results import FileResult, Result, report, result_at
from sessiondoctor._store import files
from sessiondoctor._store.backup_folder import BackupFolder, refuse_a_wrong_place
from sessiondoctor._store.backup_index import StoreOrigin
from sessiondoctor._store.inventory import Inventory, why_unlistable
from sessiondoctor._store.last_backup import LAST_BACKUP, LastBackup, name_of_store, own_last_backup
from sessiondoctor._store.layout import BACKUP_INDEX, default_home, id_of_folder
from sessiondoctor._store.noted_stores import spelling_of
from sessiondoctor._store.originals import Original, originals_in
from sessiondoctor._store.removals import Removals
from sessiondoctor._store.schedules import SCHEDULES_FILE, merged_schedules
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.transaction import Transaction
from sessiondoctor._store.workspaces import LIST_FILE, Workspaces
from sessiondoctor._verbs.backup.following import Follower
from sessiondoctor._verbs.backup.told_stores import told_stores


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


def _refuse_a_vanished_backup(folder: Path, last: LastBackup | None) -> None:
    """Under an empty mount point a new backup would look fine, lack all that is lost, and fill the wrong disk."""
    known = {files.real_path(absolute(each)) for each in ((last.folder, *last.other_folders) if last else ())}
    if files.real_path(folder) in known and not files.exists(folder / BACKUP_INDEX):
        raise DoctorError(
            tr(
                "the backup in {path} has vanished, so nothing was copied; mount its disk, or add --start-anew to make "
                "a new backup there",
                path=folder,
            )
        )


def _note_the_stores(backup: BackupFolder, inventory: Inventory, names: dict[Path, str]) -> None:
    """So that a restore can put each session back into its own."""
    profiles = {
        each.root: each.patch.parent.name for each in inventory.settings if each.patch.parents[1].name == "profiles"
    }
    stands_for = dict(inventory.noted)
    backup.index.home = plain(inventory.home)
    for root in inventory.roots:
        origin = (
            spelling_of(root, inventory.home),
            root == inventory.first_root,
            profiles.get(root),
            stands_for.get(root),
        )
        backup.index.stores[names[root]] = StoreOrigin(*origin)
    for home in inventory.homes[1:]:
        backup.make_home(home.relative_to(inventory.home).as_posix())


def _list_to_keep(home: Path, copy: Path, ids: set[str]) -> bytes | None:
    """Sessions that are gone from the home keep their place in it. A broken list never replaces a sound one."""
    own, earlier = files.read_if_present(home / LIST_FILE), files.read_if_present(copy / LIST_FILE)
    workspaces = Workspaces(copy, own)
    if own is None or (workspaces.is_broken and earlier is not None):
        return None
    workspaces.keep_the_others_of(Workspaces(copy, earlier), lambda session_id: session_id not in ids)
    return next((write.data[:] for write in workspaces.writes()), own)


class _Copying:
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


def _emptied_stores(inventory: Inventory, names: dict[Path, str], follower: Follower) -> Iterator[OutOfReach]:
    for root in inventory.roots:
        if names[root] in follower.stores_with_lost_sessions and not files.has_entries(root):
            yield OutOfReach(root, "missing", tr("the store is empty; its disk may not be mounted"))


def _as_a_problem(place: OutOfReach, home: Path) -> FileResult:
    advice = tr("`doctor backup --store DIR` says where it is.") if place.can_be_located else None
    return FileResult(place.path, home, findings=(replace(why_unchecked(place), severity="problem", advice=advice),))


def _note_after(
    done: Backup, backup: BackupFolder, home: Path, last: LastBackup | None, *, has_failed: bool
) -> LastBackup:
    """A run that failed is not the last backup. But what it did copy may still be needed to fill a log."""
    now, folder = datetime.now(UTC).isoformat(timespec="seconds"), Path(plain(done.folder))
    others = [each for each in ((last.folder, *last.other_folders) if last else ()) if each != folder]
    note = LastBackup(home, folder, now, None, len(done.out_of_reach), backup.log_sizes(), others)
    if not has_failed:
        return note
    if last and last.time and last.folder != folder:
        return replace(last, failed_at=now, other_folders=[*others[1:], folder])
    return replace(note, time=last.time if last and not backup.is_new else None, failed_at=now)


def backup(
    named: PathOrId,
    progress: Progress | None = None,
    *,
    named_home: PathOrId | None = None,
    stores: Sequence[PathOrId] = (),
    start_anew: bool = False,
    dry_run: bool = False,
) -> tuple[Report, Backup]:
    home, folder = absolute(named_home) if named_home else default_home(), absolute(named)
    told = told_stores(stores, Inventory(home)) if stores else []
    inventory, last, unreadable = Inventory(home, told=told), own_last_backup(home), dict[Path, OSError]()
    refuse_a_wrong_place(folder, inventory)
    if not start_anew:
        _refuse_a_vanished_backup(folder, last)
    names = {root: name_of_store(root, own, home) for root, own in inventory.homes_by_root.items()}
    originals = list(originals_in(inventory, names, unreadable))
    logs = [original for original in originals if original.is_a_log]
    out_of_reach = [
        *inventory.out_of_reach,
        *filter(None, (why_unlistable(own / "attachments") for own in inventory.homes)),
    ]
    if not (logs or out_of_reach or unreadable or (last and Removals(home).has_any)):
        raise DoctorError(tr("there is no session in {home}, so nothing was backed up", home=home))
    transaction = Transaction("backup", dry_run=dry_run)
    with transaction.locked(folder):
        copy = BackupFolder(folder, dry_run=dry_run)
        _note_the_stores(copy, inventory, names)
        follower = Follower(copy, inventory, names, logs)
        moves = follower.follow()
        out_of_reach += _emptied_stores(inventory, names, follower)
        done = Backup(folder, copy.is_new, len({log.name.rpartition("/")[0] for log in logs}), out_of_reach)
        copying = _Copying(copy, inventory, follower, done)
        copying.copy_files(originals, progress)
        copying.copy_lists(moves)
        copy.save_index()
    reported = {place.path for place in out_of_reach}
    errors = (unreadable | copy.unreadable).items()
    done.results += (FileResult(path, home, error=error) for path, error in errors if path not in reported)
    result = report("backup", [*done.results, *(_as_a_problem(place, home) for place in out_of_reach)], dry_run=dry_run)
    with suppress(OSError, DoctorError):  # a home on a failing disk is worth a backup most of all
        transaction.note_stores(home, [store for store in told if store.root in inventory.roots])
        transaction.note(
            home, LAST_BACKUP, _note_after(done, copy, home, last, has_failed=result.exit_code == 2).as_note()
        )
    return result, done
