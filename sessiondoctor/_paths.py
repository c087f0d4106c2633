"""The one place that spells paths for the system.

On Windows a path has two spellings. dsh spends five characters of a folder's name on each Chinese character, so its
paths soon pass the limit of 260. The long spelling has no limit. It is used for all access to files, and never shown.
"""

import os
import sys
from pathlib import Path

_LONG = "\\\\?\\"
_LONG_SHARE = _LONG + "UNC\\"


def long_spelling(path: str) -> str:
    if path.startswith(_LONG):
        return path
    return _LONG_SHARE + path[2:] if path.startswith("\\\\") else _LONG + path


def plain(text: object) -> str:
    """A path, or a sentence with paths in it, as people and dsh spell them."""
    return str(text).replace(_LONG_SHARE, "\\\\").replace(_LONG, "")


def absolute(typed: str | os.PathLike[str]) -> Path:
    """What a user typed, ready for access."""
    path = os.path.abspath(os.path.expanduser(typed))
    return Path(long_spelling(path) if sys.platform == "win32" else path)
