"""Temporary folders. They hold copies of private logs, so none may outlast the run that made it."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sessiondoctor._errors import InUse
from sessiondoctor._paths import absolute
from sessiondoctor._store.files import real_path
from sessiondoctor._store.layout import LOCK_NAME
from sessiondoctor._store.lock import session_lock

FOR_DSH, UNPACKED = "sessiondoctor-dsh-", "sessiondoctor-unpacked-"

_in_use: dict[Path, int] = {}  # each with the process that made it, since a worker inherits this


def remove_leftovers() -> None:
    """Those of runs that were killed. A run locks its folder before it puts anything there."""
    with suppress(OSError):
        top = absolute(tempfile.gettempdir())
        for folder in (Path(top, name) for name in os.listdir(top) if name.startswith((FOR_DSH, UNPACKED))):
            with suppress(OSError, InUse):
                is_the_users = sys.platform == "win32" or folder.lstat().st_uid == os.geteuid()
                if is_the_users and set(os.listdir(folder)) - {LOCK_NAME}:
                    with session_lock(folder, create=False):
                        shutil.rmtree(folder, ignore_errors=True)  # it follows no link


def folders_in_use() -> list[Path]:
    return [folder for folder, process in _in_use.items() if process == os.getpid()]


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    _in_use.pop(folder, None)


@contextmanager
def temporary_folder(prefix: str) -> Iterator[Path]:
    remove_leftovers()
    folder = Path(real_path(tempfile.mkdtemp(prefix=prefix)))
    _in_use[folder] = os.getpid()
    try:
        with session_lock(folder):
            yield folder
    finally:
        remove_folder(folder)
