"""Finds a command by its name. It only reads files."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path


def find_command(name: str, folders: Iterable[Path | str] | None = None) -> Path | None:
    """Looks in the folders, or on PATH. On Windows, `shutil.which` alone would prefer a file in the current folder."""
    import shutil

    names = [name]
    if sys.platform == "win32":
        suffixes = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
        if os.path.splitext(name)[1].lower() not in filter(None, suffixes):
            names = [name + suffix for suffix in suffixes if suffix]
    searched = filter(None, os.get_exec_path()) if folders is None else folders
    found = (shutil.which(os.path.join(folder, each)) for folder in searched for each in names)
    return next(map(Path, filter(None, found)), None)
