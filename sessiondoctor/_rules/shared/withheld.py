"""The rows whose text must not go to the provider again, since it may be what the provider rejects."""

from sessiondoctor._formats import builders
from sessiondoctor._rules.blame.failures import Failure, failures
from sessiondoctor._rules.blame.setup_errors import NOT_THE_HISTORYS_SIZE
from sessiondoctor._rules.blame.words import is_about_length
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.shared.accepted import has_changed_model, is_unaccepted, last_reply
from sessiondoctor._rules.shared.suspects import is_last_reply_a_suspect, is_rejection_note
from sessiondoctor._rules.views.exam import Exam


def _has_made_a_request(exam: Exam, failure: Failure) -> bool:
    """A turn that dies in the step of its last reply, as when a tool crashes, has sent nothing since."""
    return "step/start" in exam.kinds[exam.shared(last_reply) or 0 : failure.row]


def _has_another_cause(failure: Failure) -> bool:
    """An error about tokens is not about the content, even if the history's size does not bear it out."""
    is_about_tokens = is_about_length(failure.rules) or failure.verdict.setup_error is NOT_THE_HISTORYS_SIZE
    return failure.blame == "setup" or is_about_tokens


def _may_be_about_content(failure: Failure) -> bool:
    """One outage says nothing, but a firewall that refuses some words looks like an outage that lasts."""
    is_unexplained = not _has_another_cause(failure) and set(failure.rules) <= {rules()["repeated-provider-error"]}
    return is_unexplained and (failure.is_a_rejection or failure.is_repeated)


def _rows_behind(exam: Exam, notes: list[int]) -> set[int]:
    """With the rows between the messages, such as a list of to-dos."""
    messages = set()
    while notes:
        for row in exam.surface.spans.get(notes.pop(), ()):
            notes += [row] if row in exam.surface.replacing else []
            messages.add(row)
    rows = set(messages)
    for reply in messages.intersection(exam.calls_by_reply):
        results = (call.result_row or reply for call in exam.calls_by_reply[reply])
        rows.update(range(reply, max(results)))
    return rows


class Withheld:
    def __init__(self, exam: Exam) -> None:
        self._exam = exam
        notes = [row for row in exam.surface.replacing if is_rejection_note(exam, row)]
        final = [row for row in notes if str(exam.surface.ids[row]).startswith(builders.FINAL_REJECTION_ID)]
        self._taken_out, self._taken_out_with_answers = _rows_behind(exam, notes), _rows_behind(exam, final)

        standing = exam.shared(failures)
        self._is_content_in_doubt = any(
            _may_be_about_content(each) and _has_made_a_request(exam, each) for each in standing
        )
        self._spared_reply = None if is_last_reply_a_suspect(exam) else exam.shared(last_reply)
        self._is_all_in_doubt = self._is_content_in_doubt and has_changed_model(exam)
        # Output is easily had again, so any failure counts against it that is not known to have another cause.
        has_failed = any(turn.error and is_unaccepted(exam, turn.end_row or 0) for turn in exam.turns.all)
        self._is_output_in_doubt = has_failed and not (standing and all(map(_has_another_cause, standing)))

    def _is_in_doubt(self, row: int) -> bool:
        return self._is_content_in_doubt and is_unaccepted(self._exam, row) and row != self._spared_reply

    def words(self, row: int) -> bool:
        """What the user or the model wrote there."""
        return row in self._taken_out or self._is_in_doubt(row)

    def answer(self, row: int) -> bool:
        """The first attempt at a cure repeats the user's answers, so they are accepted once its note is."""
        return row in self._taken_out_with_answers or self._is_in_doubt(row)

    def output(self, row: int) -> bool:
        """What a tool or a subagent gave there."""
        is_in_doubt = self._is_output_in_doubt and is_unaccepted(self._exam, row)
        return row in self._taken_out or is_in_doubt or self._is_all_in_doubt
