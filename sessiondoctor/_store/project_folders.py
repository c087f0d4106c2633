"""The folders that a user names for a project: the one that it had, and the one that it has."""

import os
from pathlib import PureWindowsPath

from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.directories import FolderMove, is_absolute_somewhere, is_an_address, is_foreign
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute, plain
from sessiondoctor._store.files import real_path


def _is_for_this_system(path: str) -> bool:
    return bool(PureWindowsPath(path).drive) == (os.name == "nt")


def workspace_path(typed: str) -> str:
    if is_foreign(typed):
        raise DoctorError(
            tr("{typed} is a Windows path; run this command on the machine that has the project", typed=typed)
        )
    path = absolute(typed)
    if is_an_address(typed) and not path.exists():
        raise DoctorError(tr("{typed} is an address, and dsh needs a folder on this machine", typed=typed))
    if path.exists() and not path.is_dir():
        raise DoctorError(tr("{path} is not a folder", path=path))
    on_disk = plain(real_path(path))
    return on_disk if on_disk.casefold() == plain(path).casefold() else plain(path)


def folder_move_for(old: str, new: str) -> FolderMove:
    if not old or not new:
        raise DoctorError(tr("name the old folder and the new one"))
    # The old path may be another system's. On this one, dsh may have been given it through a link.
    typed = plain(absolute(old))
    spellings: tuple[str, ...] = (old,) if is_absolute_somewhere(old) else (typed,)
    if _is_for_this_system(spellings[0]):
        spellings += (plain(real_path(typed)),)
    return FolderMove((old, *spellings) if is_an_address(old) else spellings, workspace_path(new))
