"""The transaction's own guards, with steps that no command would have to get wrong first."""

import errno
import os

import pytest

from sessiondoctor._errors import DoctorError, InUse
from sessiondoctor._results import PartlyDone
from sessiondoctor._store import files, lock
from sessiondoctor._store.steps import Remove, Rename, Write
from sessiondoctor._store.transaction import Transaction
from tests.helpers.commands import doctor
from tests.helpers.logs import recorded, snapshot
from tests.helpers.systems import posix_only


def is_locked(path):
    import fcntl

    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def failing(patch, name, *, after_it_is_done=False):
    work = getattr(files, name)

    def fail(*arguments):
        if after_it_is_done:
            work(*arguments)
        raise OSError(errno.EIO, "Input/output error")

    patch.setattr(files, name, fail)


@posix_only
def test_a_home_is_made_and_held_against_other_doctors_each_time(home):
    transaction = Transaction("test")
    for _ in range(2):
        with transaction.locked(home):
            assert is_locked(home)
        assert not is_locked(home)


@posix_only
def test_a_lock_file_that_is_replaced_meanwhile_is_locked_again(tmp_path, monkeypatch):
    """dsh would lock the new file, and so not be kept out by a lock on the old one."""
    flock, changes = lock.fcntl.flock, iter([os.unlink, lambda path: (os.unlink(path), path.touch())])

    def flock_and_change(descriptor, operation):
        flock(descriptor, operation)
        next(changes, lambda path: None)(tmp_path / "session.lock")

    monkeypatch.setattr(lock.fcntl, "flock", flock_and_change)
    with lock.session_lock(tmp_path):
        assert is_locked(tmp_path / "session.lock")


@posix_only
def test_a_session_that_is_gone_is_not_taken_for_locked(tmp_path, monkeypatch):
    def gone(*_):
        raise FileNotFoundError

    monkeypatch.setattr(os, "open", gone)
    with pytest.raises(FileNotFoundError), lock.session_lock(tmp_path):
        pass


def test_a_file_that_has_appeared_meanwhile_is_not_overwritten(home):
    path = recorded("full", 4).write(home)
    before = snapshot(home)
    with pytest.raises((DoctorError, InUse), match="appeared meanwhile"):
        Transaction("test").commit(home, "full", [Write("log", path, b"other bytes")])
    assert snapshot(home) == before


@pytest.mark.parametrize("is_done", [True, False])
@pytest.mark.parametrize("operation", ["replace", "remove"])
def test_a_step_that_fails_has_a_receipt_only_if_its_file_has_changed(operation, is_done, home, monkeypatch):
    path = recorded("full", 4).write(home)
    step = (
        Write("log", path, b"new", files.hash_of(path)) if operation == "replace" else Remove(path, files.hash_of(path))
    )
    failing(monkeypatch, operation, after_it_is_done=is_done)
    with pytest.raises(PartlyDone if is_done else OSError):
        Transaction("test", keep_originals=False).commit(home, "full", [step])


@pytest.mark.parametrize("can_move_back", [True, False])
def test_a_folder_whose_header_cannot_follow_it_goes_back(can_move_back, home, monkeypatch):
    path = recorded("full", 4).write(home)
    moved = home / "sessions/--tmp-elsewhere--/full"
    steps = [Rename(path.parent, moved), Write("log", moved / path.name, b"new", files.hash_of(path))]

    def fail(*_):
        if not can_move_back:
            failing(monkeypatch, "move")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(files, "replace", fail)
    with pytest.raises(OSError if can_move_back else PartlyDone):
        Transaction("test").commit(home, "full", steps)
    assert (path.exists(), moved.parent.exists()) == (can_move_back, not can_move_back)


def test_a_rename_is_recorded_even_without_backups(home):
    path = recorded("full", 4).write(home)
    path.parent.rename(path.parent.with_name("full.bak"))
    before = snapshot(home)
    doctor("fix", "--no-backup", code=0)
    doctor("undo", code=0)
    assert snapshot(home) == before


def test_a_folder_among_the_backups_that_is_no_run_is_passed_over(home):
    recorded("crashed", 3).write(home)
    (home / "doctor/backups/my notes").mkdir(parents=True)
    doctor("fix", code=0)
    doctor("undo", code=0)
