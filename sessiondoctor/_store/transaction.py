"""The one way in which a command changes a home: lock, record, back up, then write and move."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sessiondoctor._errors import DoctorError, InUse
from sessiondoctor._language import tr, tr_later
from sessiondoctor._results import FileChange
from sessiondoctor._store import files, lock
from sessiondoctor._store.journal import DONE, UNDONE, Journal
from sessiondoctor._store.layout import KEY_NAME, LOCK_NAME, link_in_store
from sessiondoctor._store.records import Change
from sessiondoctor._store.steps import Remove, Rename, Step, Write, before_steps

_LATE_ROWS = tr_later(
    "dsh wrote to the log during the repair, and its rows were kept; quit dsh, then run the command again"
)


class PartlyDone(Exception):
    """A change stopped after some of its steps."""

    def __init__(self, reason: Exception, done: Sequence[FileChange]) -> None:
        self.reason = reason
        self.done = tuple(done)


# What a change can end with, short of a bug.
FAILURES = (OSError, DoctorError, PartlyDone)


def _receipt(step: Step, run: int | None, backup: Path | None) -> FileChange:
    if isinstance(step, Rename):
        return FileChange(path=str(step.path), moved_to=str(step.destination), run=run)
    after = files.sha256(step.data) if isinstance(step, Write) else None
    kept = str(backup) if backup else None
    return FileChange(path=str(step.path), sha256_before=step.before, sha256_after=after, backup=kept, run=run)


def _refuse_links(home: Path, steps: Sequence[Step]) -> None:
    """A link in a store may lead anywhere, such as into somebody's backup. The link itself may be renamed."""
    for step in steps:
        paths = (step.path.parent, step.destination.parent) if isinstance(step, Rename) else (step.path,)
        for path in paths:
            if link := link_in_store(home, path):
                raise DoctorError(tr("{link} is a link, and the doctor changes nothing through one", link=link))


def _perform(step: Step, confirm: Callable[[], object]) -> bool:
    """True if rows arrived while the file was being replaced."""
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


def _perform_all(steps: Sequence[Step], receipts: Sequence[FileChange], confirm: Callable[[], object]) -> None:
    done = 0
    try:
        for step in steps:
            got_late_rows = _perform(step, confirm)
            done += 1
            if got_late_rows:
                raise InUse(tr(_LATE_ROWS))
    except (OSError, DoctorError) as error:
        # A step may also fail after its file is in place, when its folder is synced.
        if done < len(steps) and _has_happened(steps[done]):
            done += 1
        if done:
            raise PartlyDone(error, receipts[:done]) from None
        raise


def _has_happened(step: Step) -> bool:
    with suppress(OSError, DoctorError):
        if isinstance(step, Write):
            return files.hash_of(step.path) == files.sha256(step.data)
        return not os.path.lexists(step.path)
    return False


class Transaction:
    """All the changes of one command. In a dry run it takes the same locks, and only returns the receipts."""

    def __init__(self, command: str, *, dry_run: bool = False, keep_originals: bool = True) -> None:
        self.dry_run = dry_run
        self._command = command
        self._keep_originals = keep_originals
        self._journals: dict[Path, Journal] = {}

    @contextmanager
    def locked(self, home: Path, folders: Iterable[Path] = (), *, to_move: Iterable[Path] = ()) -> Iterator[None]:
        """Holds the home against other doctors, and the sessions' folders against dsh.

        A folder that is only moved gets no lock file if it has none, so that it can be moved back just as it was.
        """
        if not home.is_dir():
            if self.dry_run:
                yield
                return
            files.make_folder(home)
        creates_lock = dict.fromkeys(to_move, False) | dict.fromkeys(folders, not self.dry_run)
        with lock.home_lock(home), ExitStack() as held:
            for folder, create in creates_lock.items():
                if folder.is_dir():
                    held.enter_context(lock.session_lock(folder, create=create and not link_in_store(home, folder)))
            yield

    def commit(
        self, home: Path, session_id: str | None, steps: Sequence[Step], confirm: Callable[[], object] = tuple
    ) -> tuple[FileChange, ...]:
        """Make one change, which `undo` takes back as a whole. `confirm` runs just before a new file appears."""
        _refuse_links(home, steps)
        recorded = None
        needs_record = self._keep_originals or any(isinstance(step, Rename) for step in steps)
        if steps and needs_record and not self.dry_run:
            journal = self._journals.setdefault(home, Journal(home, self._command))
            recorded = journal.record(session_id, steps)
        run, kept = (recorded.run, recorded.backups) if recorded else (None, {})
        receipts = tuple(_receipt(step, run, kept.get(index)) for index, step in enumerate(steps))
        if not self.dry_run:
            _perform_all(steps, receipts, confirm)
            for step in steps:
                if isinstance(step, Rename) and KEY_NAME.fullmatch(step.path.parent.name):
                    _remove_if_empty(step.path.parent)
        if recorded:
            with suppress(OSError):  # without it, undo tells by the hashes
                files.put(recorded.folder / DONE, b"")
        return receipts

    def refresh(self, steps: Sequence[Write]) -> None:
        """For the caches of another home. dsh rebuilds what this takes out, so there is nothing to undo."""
        for step in () if self.dry_run else steps:
            _perform(step, tuple)

    def take_back(self, change: Change, steps: Sequence[Step], keeping: Collection[Path]) -> tuple[FileChange, ...]:
        """Carry out the steps that reverse a change. The files named in `keeping` are first copied to its folder.

        The receipts for logs come before those for dsh's caches and lists.
        """
        receipts = []
        for index, step in enumerate(steps):
            copy, now_at = None, before_steps(step.path, steps[:index])
            if now_at in keeping and not isinstance(step, Rename):
                copy = files.free_name(change.folder / f"replaced-{step.path.name}")
                if not self.dry_run:
                    files.put(copy, files.read(now_at))
            receipts.append(_receipt(step, change.run, copy))
        if not self.dry_run:
            _perform_all(steps, receipts, tuple)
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
