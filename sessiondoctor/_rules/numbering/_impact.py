"""What dsh does when a line is no event, or a seq is not the next one."""

from sessiondoctor._rules.fault import LOSES_HISTORY, NO_OPEN, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.views.exam import Exam


def _last_turn_end(exam: Exam) -> int | None:
    return max(exam.of_kind("turn/end"), default=None)


def break_at(exam: Exam, row: int, detail: str, fix: Fix | None) -> Fault:
    """dsh refuses a break that a `turn/end` follows. Otherwise plain readers and upgrades drop the rest in silence."""
    last_end = exam.shared(_last_turn_end)
    if last_end is not None and row <= last_end:
        impact = NO_OPEN
    elif not exam.context.compressed:
        impact = LOSES_HISTORY
    else:
        impact = NO_OPEN if exam.format.checks_lifecycles else NO_OPEN | LOSES_HISTORY
    return Fault(row, detail, impact, fix, blocks=True)
