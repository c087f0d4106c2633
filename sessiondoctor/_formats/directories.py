"""Where a log names its project's folder, and how that changes when the project has moved."""

import ntpath
import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePath, PurePosixPath, PureWindowsPath

from msgspec import Struct

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import dig, objects
from sessiondoctor._formats.events import lines_of_type
from sessiondoctor._formats.format import format_named
from sessiondoctor._paths import plain

# The rows that name a folder, and the members in which they do.
_ROWS = ("session", "working-directory/change", "workspace-root/change")
_MEMBERS = ("cwd", "anchor")
_PRESENTED = "deliverables/presented"  # the chat opens these files by their paths
# As plugins for remote workspaces write them: ssh://host/path, or user@host:path. One letter is a drive.
_ADDRESS = r"[^/\\:]{2,}:"


def _parsed(path: str) -> PurePath:
    """By its look, not by this system: a store may come from another. Windows paths compare in any letter case."""
    path = plain(path)
    if PureWindowsPath(path).drive:
        return PureWindowsPath(ntpath.normpath(path + "\\"))
    return PurePosixPath(posixpath.normpath(path))


def is_absolute_somewhere(path: str) -> bool:
    return bool(PureWindowsPath(path).root)  # true of POSIX paths too


def is_local(path: str) -> bool:
    """Whether it is an absolute path of this system."""
    return PurePath(path).is_absolute()


def is_an_address(path: str) -> bool:
    return bool(re.match(_ADDRESS, path))


def names_folders_in_its_rows(version: int) -> bool:
    log_format = format_named(version)
    return log_format is not None and _PRESENTED in log_format.row_types


def is_foreign(path: str) -> bool:
    """Whether it is a Windows path, and this is another system."""
    return os.name != "nt" and not path.startswith("/") and is_absolute_somewhere(path)


def as_seen_from(workspace: str, directory: str, path: str) -> str:
    """A path that a tool was given in this directory. If it lies in the workspace, it is relative to that."""
    root, whole = _parsed(workspace), _parsed(str(_parsed(directory) / path))
    return whole.relative_to(root).as_posix() if _is_under(whole, root) else str(whole)


class FolderMove(Struct, frozen=True):
    old: tuple[str, ...]  # the spellings of one folder
    new: str

    def has_arrived(self, path: str) -> bool:
        return _is_under(_parsed(path), _parsed(self.new))

    def applied_to(self, path: object) -> str | None:
        """The new place of a folder that is the old one or lies under it."""
        if not isinstance(path, str):
            return None
        parsed, new = _parsed(path), _parsed(self.new)
        for old in map(_parsed, self.old):
            # Where the new folder is inside the old, what is there already must not move again.
            stays = new != old and _is_under(new, old) and self.has_arrived(path)
            if _is_under(parsed, old) and not stays:
                result = str(new.joinpath(*parsed.parts[len(old.parts) :]))
                return result if result != path else None
        return None


def _is_under(path: PurePath, folder: PurePath) -> bool:
    return type(path) is type(folder) and path.is_relative_to(folder)


def moved_lines(lines: Sequence[bytes], folder_move: FolderMove) -> dict[bytes, bytes]:
    """The lines that change, each with its new form. The conversation's text is not among them."""
    changes = {}
    for line, event in lines_of_type(lines, *_ROWS, _PRESENTED):
        holder = event.get("data", event)
        places = [(holder, member) for member in _MEMBERS]
        if event["type"] == _PRESENTED:
            places = [(file, "path") for file in objects(dig(holder, "files"))]
        for holder, member in places:
            if moved := folder_move.applied_to(dig(holder, member)):
                holder[member] = moved
                changes[line] = dumps(event) + (b"\r" if line.endswith(b"\r") else b"")
    return changes
