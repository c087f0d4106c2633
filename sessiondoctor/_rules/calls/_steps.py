"""What the step around a row holds, for the rules about rows that match no call."""

from bisect import bisect_left

from sessiondoctor._language import tr_later
from sessiondoctor._replay.calls import Call
from sessiondoctor._rules.gaps import Missing
from sessiondoctor._rules.views.exam import Exam

SHOWS_MORE = tr_later("nothing, but the model sees something that it did not see before")


def _bounds(exam: Exam, row: int) -> tuple[int, int]:
    last = next((at for at in range(row, len(exam.kinds)) if exam.kinds[at] == "step/end"), len(exam.kinds))
    return exam.last_before(row, "step/start"), last


def reply_in_step(exam: Exam, row: int) -> int | None:
    replies = (at for at in range(*_bounds(exam, row)) if exam.kinds[at] == "assistant/message")
    return next((at for at in replies if at not in exam.surface.replacing), None)


def calls_in_step(exam: Exam, row: int) -> list[Call]:
    """The calls that the step has made, before the row or after it."""
    first, last = _bounds(exam, row)
    start, stop = (bisect_left(exam.calls.all, at, key=lambda call: call.message_row) for at in (first, last))
    return exam.calls.all[start:stop]


def missing_reply(exam: Exam, row: int) -> Missing:
    return Missing.event(exam.log, exam.last_before(row, "step/start"), row, "assistant/message")
