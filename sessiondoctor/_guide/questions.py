"""Puts questions at the terminal. Each raises EOFError once the input is closed."""

import re
import select
import shlex
import sys
import time
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress

from sessiondoctor._language import tr
from sessiondoctor._paths import absolute
from sessiondoctor._report.page import Page
from sessiondoctor._store import files

_YES = ("y", "yes", "是", "好", "要")
_NO = ("n", "no", "否", "不", "不要")
_SECONDS_BETWEEN_LOOKS = 1.0
_CTRL_Z = "\x1a"  # which ends the input on Windows


def _next_line() -> str:
    # Python acts on Ctrl-C only between its own steps. One that comes just before a blocking read would be missed.
    while sys.platform != "win32" and not select.select([sys.stdin], [], [], _SECONDS_BETWEEN_LOOKS)[0]:
        pass
    try:
        line = sys.stdin.buffer.readline()
    except OSError:  # the window was closed
        raise EOFError from None
    if not line.endswith(b"\n"):
        raise EOFError
    return line.decode(sys.stdin.encoding, "replace").strip()


def _ask_for_text(page: Page, hint: str) -> str:
    sys.stdout.write(page.printable(hint) + " > ")
    sys.stdout.flush()
    return _next_line()


def _ask(page: Page, hint: str) -> str:
    """A Chinese keyboard may send wide letters and digits."""
    return unicodedata.normalize("NFKC", _ask_for_text(page, hint)).lower()


def ask_yes_or_no(page: Page, question: str, *, by_default: bool) -> bool:
    page.line()
    page.paragraph(question, style="heading")
    hint = tr("Press Enter for yes, or type n") if by_default else tr("Press Enter for no, or type y")
    while (answer := _ask(page, hint)) not in ("", *_YES, *_NO):
        pass
    return answer in _YES if answer else by_default


def _positions(count: int) -> dict[str, int]:
    """Options count from 1 on the screen, and from 0 here."""
    return {str(at + 1): at for at in range(count)}


def ask_for_a_number(page: Page, hint: str, count: int) -> int | None:
    """Returns None for Enter."""
    while (answer := _ask(page, hint)) not in ("", *_positions(count)):
        pass
    return _positions(count).get(answer)


def ask_for_a_choice(page: Page, question: str, options: Sequence[str], default: int) -> int:
    page.line()
    page.paragraph(question, style="heading")
    for number, option in enumerate(options, 1):
        page.line(f"  {number}  ", page.clipped(option, page.columns - 6))
    hint = tr("Press Enter for {number}, or type another number", number=default + 1)
    return default if (at := ask_for_a_number(page, hint, len(options))) is None else at


def ask_for_some(page: Page, question: str, hint: str, count: int) -> list[int] | None:
    """Returns all for yes, none for no, those whose numbers were typed, or None for Enter."""
    page.line()
    page.paragraph(question, style="heading")
    positions = _positions(count)
    while answer := _ask(page, hint):
        if answer in (*_YES, *_NO):
            return list(positions.values()) if answer in _YES else []
        if (numbers := re.findall(r"[^\s,、]+", answer)) and all(number in positions for number in numbers):
            return sorted({positions[number] for number in numbers})
    return None


def ask_for_a_path(page: Page, question: str, hint: str) -> str:
    """A folder that is dragged into the window arrives in quotes, or with its spaces escaped."""
    page.line()
    page.paragraph(question, style="heading")
    typed = _ask_for_text(page, hint)
    if files.is_folder(absolute(typed)) or sys.platform == "win32":
        return typed.strip('"')
    with suppress(ValueError):
        return " ".join(shlex.split(typed))
    return typed


def _pause() -> None:
    """What is typed meanwhile answers no later question."""
    if sys.platform == "win32":
        import msvcrt

        time.sleep(_SECONDS_BETWEEN_LOOKS)
        while msvcrt.kbhit():
            if msvcrt.getwch() == _CTRL_Z:
                raise EOFError
    elif select.select([sys.stdin], [], [], _SECONDS_BETWEEN_LOOKS)[0]:
        _next_line()


def wait_until(is_ready: Callable[[], bool]) -> None:
    _pause()
    while not is_ready():
        _pause()


def wait_for_enter(page: Page, hint: str) -> None:
    page.line()
    _ask(page, hint)
