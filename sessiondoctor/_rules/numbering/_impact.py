"""What dsh does at a line that is no event or has the wrong seq, and how to read its error about that."""

import re

from sessiondoctor._rules.fault import LOSES_HISTORY, NO_OPEN, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.views.exam import Exam


def _last_turn_end(exam: Exam) -> int | None:
    return max(exam.of_kind("turn/end"), default=None)


def break_at(exam: Exam, row: int, detail: str, fix: Fix | None) -> Fault:
    """A fault at a row where dsh stops reading.

    dsh refuses the log if a `turn/end` comes later. Otherwise it may drop the rest of the log without an error.
    """
    last_end = exam.shared(_last_turn_end)
    if last_end is not None and row <= last_end:
        impact = NO_OPEN
    elif not exam.context.compressed:
        impact = LOSES_HISTORY
    else:
        impact = NO_OPEN if exam.format.checks_lifecycles else NO_OPEN | LOSES_HISTORY
    return Fault(row, detail, impact, fix, blocks=True)


_NUMBERS = re.compile(r"expected(\d{1,18}),got(\d{1,18})")


def _jump(error: str) -> int:
    """How far the seq in dsh's error is from the expected one, or 0 if the error does not say."""
    match = _NUMBERS.search(error.replace(" ", "").replace("，", ","))
    return int(match[2]) - int(match[1]) if match else 0


def jumps_back(error: str) -> bool:
    return _jump(error) < 0


def jumps_forward(error: str) -> bool:
    return _jump(error) > 0
