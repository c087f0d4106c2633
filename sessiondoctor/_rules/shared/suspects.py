"""What may have made a provider reject a request, when it does not say: all that it has never accepted."""

from sessiondoctor._formats import builders
from sessiondoctor._rules.shared.accepted import is_unaccepted, last_reply
from sessiondoctor._rules.shared.hiding import steps_in_view
from sessiondoctor._rules.views.exam import Exam


def is_rejection_note(exam: Exam, row: int) -> bool:
    return str(exam.surface.ids.get(row)).startswith(builders.REJECTION_ID)


def attempts_since_last_reply(exam: Exam) -> int:
    """How often the suspects have been taken out already, without success. The notes of one attempt stand together."""
    notes = {row for row in exam.surface.replacing if is_unaccepted(exam, row) and is_rejection_note(exam, row)}
    return len([row for row in notes if row - 1 not in notes])


def is_last_reply_a_suspect(exam: Exam) -> bool:
    """It has never been sent back either. But an answer is worth keeping, so at first only a step with calls goes."""
    return exam.shared(last_reply) in exam.calls_by_reply or attempts_since_last_reply(exam) > 0


def suspects(exam: Exam) -> list[list[int]]:
    """Runs of rows in the model's view. The system prompt is no suspect, since dsh would put it back."""
    runs: list[list[int]] = [[]]
    for step in steps_in_view(exam):
        first = step[0]
        is_spared = first == exam.shared(last_reply) and not is_last_reply_a_suspect(exam)
        is_old_news = first in exam.surface.replacing and not is_rejection_note(exam, first)
        if is_unaccepted(exam, first) and not (is_spared or is_old_news or exam.kinds[first] == "system/message"):
            runs[-1] += step
        else:
            runs.append([])
    return [run for run in runs if run]
