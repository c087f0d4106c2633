"""Stops a command at each of its file operations in turn, and collects the homes that this leaves."""

import errno
import itertools
import os
import shutil
import time
import uuid
from contextlib import contextmanager

import pytest

from sessiondoctor._store import files
from tests.helpers.commands import doctor
from tests.helpers.logs import snapshot

_OPERATIONS = ("open", "mkdir", "fsync", "replace", "rename", "link", "unlink", "rmdir", "fchmod", "utime")
FAULTS = ("kill", "interrupt", errno.ENOSPC, errno.EIO, errno.EACCES)


class _HalfWriter:
    def __init__(self, file, before_operation):
        self._file, self._before_operation = file, before_operation

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._file.close()

    def __getattr__(self, name):
        return getattr(self._file, name)

    def write(self, data):
        self._file.write(data[: len(data) // 2])
        self._file.flush()
        self._before_operation()
        self._file.write(data[len(data) // 2 :])


@contextmanager
def _calling(before_operation, home):
    """Ids and times are fixed, so that runs which stop at the same point leave the same bytes."""

    def watched(operation):
        return lambda *args, **options: before_operation() or operation(*args, **options)

    def opening(file, mode):
        return _HalfWriter(open(file, mode), before_operation) if mode == "wb" else open(file, mode)

    with pytest.MonkeyPatch.context() as patch:
        for name in _OPERATIONS:
            patch.setattr(os, name, watched(getattr(os, name)))
        patch.setattr(files, "open", opening, raising=False)
        patch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=1))
        patch.setattr(time, "time", lambda: 1_800_000_000.0)
        patch.setenv("DSH_HOME", str(home))
        yield


def _killed(words, template, scratch):
    """A kill leaves the disk as it is at that moment. So one run, copied before each operation, gives every state."""
    home, copies, is_copying = shutil.copytree(template, scratch / "running"), [], False

    def copy():
        nonlocal is_copying
        if not is_copying:
            is_copying = True
            copies.append(shutil.copytree(home, scratch / f"kill-{len(copies)}"))
            is_copying = False

    with _calling(copy, home):
        doctor(*words, code=0)
    return copies


def _failed_at(nth, fault, words, home):
    """The exit code, or None if the command has fewer operations."""
    counter = itertools.count(1)

    def fail():
        if next(counter) == nth:
            raise KeyboardInterrupt if fault == "interrupt" else OSError(fault, os.strerror(fault))

    with _calling(fail, home):
        code = doctor(*words).exit_code
    return None if next(counter) <= nth else code


def _failed(fault, words, template, scratch):
    for nth in itertools.count(1):
        home = shutil.copytree(template, scratch / f"{fault}-{nth}")
        if (code := _failed_at(nth, fault, words, home)) is None:
            return
        assert code in ([130] if fault == "interrupt" else [0, 1, 2]), home
        yield home


def _state(home):
    """A record holds the time of its run, so only its name counts."""
    hashes = snapshot(home, without=())
    names = (path.relative_to(home).as_posix() for path in home.rglob("*"))
    return frozenset((name, "record.json" in name or hashes.get(name)) for name in names)


def stopped_homes(words, template, scratch, faults=FAULTS):
    """Each different state in which the faults can leave a copy of the template."""
    seen = set()
    for fault in faults:
        homes = _killed(words, template, scratch) if fault == "kill" else list(_failed(fault, words, template, scratch))
        assert len(homes) > 15
        for home in homes:
            if (state := _state(home)) in seen:
                shutil.rmtree(home)
            else:
                seen.add(state)
                yield home
