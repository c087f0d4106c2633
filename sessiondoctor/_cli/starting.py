"""What depends on how the program was started."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from sessiondoctor._cli import language
from sessiondoctor._language import speaking, tr
from sessiondoctor._own_command import set_own_command
from sessiondoctor._report.page import Page, quoted, short_path
from sessiondoctor._store.own_program import IS_FROZEN, OwnProgram, own_program


def for_windows_shells(path: str) -> str:
    """PowerShell takes a word that starts with a quote for text, so only the folders that need it are quoted."""
    start, *names = path.split("\\")
    return "\\".join([start, *(name if re.fullmatch(r"[\w.~-]*", name) else f'"{name}"' for name in names)])


def _as_typed(program: OwnProgram) -> str:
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


def is_at_a_terminal() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))


def _has_a_window_of_its_own() -> bool:
    """As after a double-click: no shell is there, so the window closes when the program ends."""
    if not (IS_FROZEN and is_at_a_terminal()):
        return False
    if sys.platform == "win32":
        import ctypes

        return bool(ctypes.windll.kernel32.GetConsoleProcessList((ctypes.c_ulong * 2)(), 2) == 1)
    import psutil

    # The program in one file runs as two processes, and the first of them leads the terminal's session.
    with suppress(psutil.Error):  # the leader may be another user's `login`
        return psutil.Process(os.getsid(0)).exe() == psutil.Process().exe()
    return False


@contextmanager
def _keeping_its_window_open() -> Iterator[None]:
    """Commands are then printed for a terminal that the user has yet to open, which starts in their own folder."""
    from sessiondoctor._guide.questions import wait_for_enter

    if len(sys.argv) == 1:  # an argument may be a relative path
        with suppress(OSError):
            os.chdir(Path.home())
    try:
        yield
    finally:
        with speaking(language.chosen_by(sys.argv[1:])), suppress(EOFError, KeyboardInterrupt):
            wait_for_enter(Page(sys.stdout), tr("Press Enter to close this window"))


@contextmanager
def as_it_was_started(verbs: Iterable[str]) -> Iterator[None]:
    """With a verb it never waits at the end: a scheduler gives it a window of its own too."""
    is_double_clicked = set(verbs).isdisjoint(sys.argv[1:]) and _has_a_window_of_its_own()
    with _keeping_its_window_open() if is_double_clicked else nullcontext():
        with suppress(OSError, RuntimeError):  # the current folder is gone, or the user has no folder
            set_own_command(_as_typed(own_program()))
        yield
