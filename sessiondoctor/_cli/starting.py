"""What depends on how the program was started."""

import os
import re

from sessiondoctor._report.page import quoted, short_path
from sessiondoctor._store.own_program import OwnProgram


def for_windows_shells(path: str) -> str:
    """PowerShell takes a word that starts with a quote for text, so only the folders that need it are quoted."""
    start, *names = path.split("\\")
    return "\\".join([start, *(name if re.fullmatch(r"[\w.~-]*", name) else f'"{name}"' for name in names)])


def as_typed(program: OwnProgram) -> str:
    """The words that start it from the current folder."""
    typed = program.name_on_the_path()
    if typed is None:
        path = short_path(program.path)
        if os.name == "nt":  # where cmd.exe knows no `~`
            is_below = not path.startswith("~") and path != program.path
            typed = for_windows_shells(".\\" + path if is_below else program.path)
        else:
            typed = quoted(path if "/" in path else "./" + path)
    return " ".join([typed, *program.arguments])
