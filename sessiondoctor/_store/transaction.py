"""The one way in which a command changes a home: lock, refuse, record, back up, then write and move.

Every guard of a write stands here, so that no command can forget one.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from sessiondoctor._errors import ChangedMeanwhile, DoctorError, InSqlite, InUse
from sessiondoctor._formats.format import format_named
from sessiondoctor._language import tr, tr_later
from sessiondoctor._results import FileChange, PartlyDone
from sessiondoctor._store import files, lock
from sessiondoctor._store.homes import can_hold_a_store, distant_root_of, store_roots
from sessiondoctor._store.journal import DONE, UNDONE, Journal, Journals
from sessiondoctor._store.layout import KEY_NAME, LOCK_NAME, LOG_NAME, OWN_FOLDER, id_of_folder, link_in_store
from sessiondoctor._store.noted_stores import NOTED_STORES, NotedStore, text_with
from sessiondoctor._store.records import Change
from sessiondoctor._store.running import running_dsh
from sessiondoctor._store.sqlite import Takeovers
from sessiondoctor._store.steps import Remove, Rename, Step, Write, before_steps
from sessiondoctor._store.temporary import UNPACKED

_LATE_ROWS = tr_later(
    "dsh wrote to the log during the repair, and its rows were kept; quit dsh, then run the command again"
)
_RUNNING = tr_later(
    "dsh is running on this home (process {pid}, {name}), and may have this old log open without a lock; "
    "quit it (from the system tray, or with Command-Q on a Mac), or add --even-if-running if you know that "
    "it does not have the log open"
)
_ANY_DSH = tr_later("dsh is running on this home (process {pid}, {name}); quit dsh, then run the command again")

# The logs from which a change was worked out, each with the hash that it must still have.
BasedOn = Mapping[Path, str]


# What a change can end with, short of a bug.
FAILURES = (OSError, DoctorError, PartlyDone)


def _receipt(step: Step, run: int | None, backup: Path | None) -> FileChange:
    if isinstance(step, Rename):
        return FileChange(path=str(step.path), moved_to=str(step.destination), run=run)
    after = files.sha256(step.data) if isinstance(step, Write) else None
    kept = str(backup) if backup else None
    return FileChange(path=str(step.path), sha256_before=step.before, sha256_after=after, backup=kept, run=run)


def _logs_changed_by(steps: Sequence[Step]) -> list[Path]:
    """Under the paths that they have now."""
    paths = (before_steps(step.path, steps[:at]) for at, step in enumerate(steps) if not isinstance(step, Rename))
    return [path for path in paths if LOG_NAME.fullmatch(path.name)]


def _folders_moved_by(steps: Sequence[Step]) -> list[Path]:
    """Also those in which a file is renamed."""
    paths = (before_steps(step.path, steps[:at]) for at, step in enumerate(steps) if isinstance(step, Rename))
    return [path if path.is_dir() else path.parent for path in paths]


def _refuse_stale_logs(steps: Sequence[Step]) -> None:
    """dsh would never see a change to a log that its SQLite store has taken over."""
    for folder in {log.parent for log in _logs_changed_by(steps)}:
        takeovers, session_id = Takeovers(folder.parents[1]), id_of_folder(folder.name)
        if takeovers.may_have(session_id) if folder.is_dir() else takeovers.names(session_id):
            raise InSqlite


def _touches_a_log_without_a_lock(steps: Sequence[Step]) -> bool:
    """One that an old dsh may have open: it is changed or moved, or a newer log is put in its stead."""
    folders = [*(log.parent for log in _logs_changed_by(steps)), *_folders_moved_by(steps)]
    logs = (log for folder in folders for pattern in ("session*", "*/session*") for log in folder.glob(pattern))
    formats = (format_named(int(name[1] or 0)) for log in logs if (name := LOG_NAME.fullmatch(log.name)))
    return any(log_format and not log_format.takes_lock for log_format in formats)


def _perform(step: Step, based_on: BasedOn) -> bool:
    """True if rows arrived while the file was being replaced."""

    def confirm() -> None:
        if any(files.hash_of(path) != digest for path, digest in based_on.items()):
            raise ChangedMeanwhile

    if isinstance(step, Rename):
        files.move(step.path, step.destination)
    elif isinstance(step, Remove):
        files.remove(step.path, step.before)
    elif step.before is not None:
        return files.replace(step.path, step.data, step.before)
    else:
        files.make_folder(step.path.parent)
        try:
            files.create(step.path, step.data, step.like, confirm)
        except FileExistsError:
            raise DoctorError(tr("{path} appeared meanwhile, and was left as it is", path=step.path)) from None
    return False


def _has_happened(step: Step) -> bool:
    with suppress(OSError, DoctorError):
        if isinstance(step, Write):
            return files.hash_of(step.path) == files.sha256(step.data)
        return not os.path.lexists(step.path)
    return False


def _moved_back(rename: Rename) -> bool:
    with suppress(OSError, DoctorError):
        files.move(rename.destination, rename.path)
        _remove_if_empty(rename.destination.parent)
    return os.path.lexists(rename.path)


def _perform_all(steps: Sequence[Step], receipts: Sequence[FileChange], based_on: BasedOn) -> None:
    done = 0
    try:
        for step in steps:
            got_late_rows = _perform(step, based_on)
            done += 1
            if got_late_rows:
                raise InUse(tr(_LATE_ROWS))
    except (OSError, DoctorError) as error:
        # A step may also fail after its file is in place, when its folder is synced.
        if done < len(steps) and _has_happened(steps[done]):
            done += 1
        # A folder that has moved without its header breaks dsh's whole list. Moving it back takes no space.
        if done == 1 < len(steps) and isinstance(steps[0], Rename) and _moved_back(steps[0]):
            done = 0
        if done:
            raise PartlyDone(error, receipts[:done]) from None
        raise


class Transaction:
    """All the changes of one command. In a dry run it takes the same locks, and only returns the receipts."""

    def __init__(
        self,
        command: str,
        known_homes: Sequence[Path] = (),
        journals: Journals | None = None,
        *,
        dry_run: bool = False,
        even_if_running: bool = False,
        keep_originals: bool = True,
        in_zip_files: bool = False,
    ) -> None:
        """`known_homes` are spelled as dsh may spell them, which matters to its locks on Windows.

        `journals` are those of a run that this command goes on with.
        `in_zip_files` is for a command that packs the homes again which it has unpacked.
        """
        self._known_homes, self._even_if_running = known_homes, even_if_running
        self.dry_run = dry_run
        self._command = command
        self._keep_originals = keep_originals
        self._in_zip_files = in_zip_files
        self._journals = {} if journals is None else journals
        self._held: set[Path] = set()
        self._roots = cache(store_roots)
        self._dsh_without_locks = cache(partial(running_dsh, only_without_locks=True))

    def _link_on_the_way(self, home: Path, path: Path) -> Path | None:
        root = distant_root_of(path, home, self._roots(home))
        above = root.parent if root else home
        return link_in_store(above, path) if path.is_relative_to(above) else None

    def _hold(self, stack: ExitStack, path: Path, lock_of_it: AbstractContextManager[None]) -> None:
        stack.enter_context(lock_of_it)
        self._held.add(path)
        stack.callback(self._held.remove, path)

    @contextmanager
    def locked(self, home: Path, folders: Iterable[Path] = (), *, to_move: Iterable[Path] = ()) -> Iterator[None]:
        """Holds the home against other doctors, and the sessions' folders against dsh.

        Each change takes the locks that it needs. A command calls this only to work out its steps under them.
        A folder that is only moved gets no lock file if it has none, so that it can be moved back just as it was.
        """
        if not self.dry_run and not home.is_dir():
            files.make_folder(home)
        creates_lock = dict.fromkeys(to_move, False) | dict.fromkeys(folders, not self.dry_run)
        with ExitStack() as stack:
            if home not in self._held and home.is_dir():
                self._hold(stack, home, lock.home_lock(home))
            for folder, create in creates_lock.items():
                if folder not in self._held and folder.is_dir():
                    create = create and not self._link_on_the_way(home, folder)
                    self._hold(stack, folder, lock.session_lock(folder, self._known_homes, create=create))
            yield

    def _refuse_links(self, home: Path, steps: Sequence[Step]) -> None:
        """A link in a store may lead anywhere, such as into somebody's backup. The link itself may be renamed."""
        for step in steps:
            paths = (step.path.parent, step.destination.parent) if isinstance(step, Rename) else (step.path,)
            for path in paths:
                if link := self._link_on_the_way(home, path):
                    raise DoctorError(tr("{link} is a link, and the doctor changes nothing through one", link=link))

    def _refuse_a_missing_disk(self, home: Path, steps: Sequence[Step]) -> None:
        """What is written under an empty mount point is hidden once the disk is back."""
        for root in self._roots(home):
            if (
                not root.is_relative_to(home)
                and any(step.path.is_relative_to(root) for step in steps)
                and not can_hold_a_store(root)
            ):
                raise DoctorError(tr("the store {root} is not there; mount its disk, or create that folder", root=root))

    @contextmanager
    def _guarding(self, home: Path, steps: Sequence[Step]) -> Iterator[None]:
        if not self._in_zip_files and any(name.startswith(UNPACKED) for name in home.parts):
            raise DoctorError(tr("the session is in a ZIP file; unpack that, or give it to `doctor import`"))
        _refuse_stale_logs(steps)
        if (
            not self._even_if_running
            and _touches_a_log_without_a_lock(steps)
            and (dsh := self._dsh_without_locks(home))
        ):
            raise InUse(tr(_RUNNING, name=dsh.name, pid=dsh.pid))
        with self.locked(home, [log.parent for log in _logs_changed_by(steps)], to_move=_folders_moved_by(steps)):
            yield

    def commit(
        self, home: Path, session_id: str | None, steps: Sequence[Step], based_on: BasedOn | None = None
    ) -> tuple[FileChange, ...]:
        """Make one change, which `undo` takes back as a whole. `based_on` is checked before a new file appears."""
        if not steps:
            return ()
        self._refuse_links(home, steps)
        self._refuse_a_missing_disk(home, steps)
        with self._guarding(home, steps):
            if self.dry_run:
                return tuple(_receipt(step, None, None) for step in steps)
            recorded = None
            if self._keep_originals or any(isinstance(step, Rename) for step in steps):
                if home not in self._journals:
                    self._journals[home] = Journal(home, self._roots(home))
                recorded = self._journals[home].record(self._command, session_id, steps)
            run, kept = (recorded.run, recorded.backups) if recorded else (None, {})
            receipts = tuple(_receipt(step, run, kept.get(index)) for index, step in enumerate(steps))
            _perform_all(steps, receipts, based_on or {})
            for step in steps:
                if isinstance(step, Rename) and KEY_NAME.fullmatch(step.path.parent.name):
                    _remove_if_empty(step.path.parent)
            if recorded:
                with suppress(OSError):  # without it, undo tells by the hashes
                    files.put(recorded.folder / DONE, b"")
            return receipts

    def refresh(self, steps: Sequence[Write]) -> None:
        """Rewrites caches, and keeps no copy: dsh rebuilds what this takes out, or the user wants it deleted."""
        if not self.dry_run:
            for step in steps:
                _perform(step, {})

    def note(self, home: Path, name: str, data: bytes) -> None:
        """For a file of the doctor's own, which says nothing that an undo could need."""
        if not self.dry_run:
            with self.locked(home):
                files.make_folder(home / OWN_FOLDER)
                files.put(home / OWN_FOLDER / name, data)

    def note_stores(self, home: Path, stores: Sequence[NotedStore]) -> None:
        """From now on they are stores of the home, for its records too."""
        if stores:
            self.note(home, NOTED_STORES, text_with(home, stores))
            self._roots.cache_clear()

    def refuse_a_running_dsh(self, homes: Iterable[Path], folders: Iterable[Path]) -> None:
        """Any dsh on these homes, seen by its process or by its lock on one of these sessions."""
        for dsh in filter(None, map(running_dsh, () if self._even_if_running else homes)):
            raise InUse(tr(_ANY_DSH, name=dsh.name, pid=dsh.pid))
        for folder in folders:
            try:
                with lock.session_lock(folder, self._known_homes, create=False):
                    pass
            except InUse:
                raise InUse(tr("dsh is running on this home; quit dsh, then run the command again")) from None

    def delete_for_good(self, home: Path, path: Path, based_on: BasedOn) -> None:
        """The one change that keeps nothing."""
        steps = [Remove(path, "")]
        self._refuse_links(home, steps)
        with self._guarding(home, steps):
            if any(files.hash_of(other) != digest for other, digest in based_on.items()):
                raise ChangedMeanwhile
            if not self.dry_run:
                files.delete(path)

    def _keep(self, change: Change, path: Path, digest: str) -> Path:
        copy = files.free_name(change.folder / f"replaced-{path.name[-200:]}")
        if not self.dry_run:
            files.copy(path, copy, digest)
        return copy

    def take_back(self, change: Change, steps: Sequence[Step], *, wholly: bool = True) -> tuple[FileChange, ...]:
        """Carry out steps that reverse a change. Each file that they replace or remove is first copied to its folder.

        The receipts for logs come before those for dsh's caches and lists.
        """
        with self._guarding(change.home, steps):
            receipts = []
            for index, step in enumerate(steps):
                copy = None
                if not isinstance(step, Rename) and step.before is not None:
                    copy = self._keep(change, before_steps(step.path, steps[:index]), step.before)
                receipts.append(_receipt(step, change.run, copy))
            if not self.dry_run:
                _perform_all(steps, receipts, {})
                if wholly:
                    files.put(change.folder / UNDONE, b"")
                for step in steps:
                    if not isinstance(step, Write):
                        _remove_if_empty(step.path.parent)
        return tuple(sorted(receipts, key=lambda receipt: Path(receipt.path).is_relative_to(change.home / "storages")))


def _remove_if_empty(folder: Path) -> None:
    """It stops at the first entry, since a workspace's folder may hold thousands and is asked for each that moves."""
    with suppress(OSError):
        with os.scandir(folder) as entries:
            is_empty = all(entry.name == LOCK_NAME for entry in entries)
        if is_empty:
            (folder / LOCK_NAME).unlink(missing_ok=True)
            folder.rmdir()
