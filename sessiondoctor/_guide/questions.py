"""Puts questions at the terminal. Each raises EOFError once the input is closed."""

import select
import sys
import time
import unicodedata
from collections.abc import Callable, Sequence

from sessiondoctor._language import tr
from sessiondoctor._report.page import Page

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
    # A Chinese keyboard may send wide letters.
    return unicodedata.normalize("NFKC", line.decode(sys.stdin.encoding, "replace")).strip().lower()


def _ask(page: Page, hint: str) -> str:
    sys.stdout.write(page.printable(hint) + " > ")
    sys.stdout.flush()
    return _next_line()


def ask_yes_or_no(page: Page, question: str, *, by_default: bool) -> bool:
    page.line()
    page.paragraph(question, style="heading")
    hint = tr("Press Enter for yes, or type n") if by_default else tr("Press Enter for no, or type y")
    while (answer := _ask(page, hint)) not in ("", *_YES, *_NO):
        pass
    return answer in _YES if answer else by_default


def ask_for_a_choice(page: Page, question: str, options: Sequence[str], default: int) -> int:
    """Options count from 0 here, and from 1 on the screen."""
    page.paragraph(question, style="heading")
    numbers = [str(number) for number in range(1, len(options) + 1)]
    for number, option in zip(numbers, options, strict=True):
        page.line(f"  {number}  ", page.clipped(option, page.columns - 6))
    hint = tr("Press Enter for {number}, or type another number", number=numbers[default])
    while (answer := _ask(page, hint)) not in ("", *numbers):
        pass
    return numbers.index(answer) if answer else default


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
