"""Recognises the cures that leave none of our marks: dsh's own, and the results that other repair tools add."""

from sessiondoctor._formats.builders import INTERRUPTED_ID
from sessiondoctor._rules.blame.failures import Failure
from sessiondoctor._rules.calls import dangling_call
from sessiondoctor._rules.request import oversize_history, rejected_image
from sessiondoctor._rules.views.exam import Exam


def _has_made_up_results(exam: Exam) -> bool:
    """dsh writes such results itself only in a turn that it ends as interrupted."""
    made_up = (row for row in exam.visible if str(exam.surface.ids.get(row)).startswith(INTERRUPTED_ID))
    return any(turn is not None and turn.ending != "interrupted" for turn in map(exam.turns.at, made_up))


_SIGNS = {
    dangling_call.RULE: _has_made_up_results,
    oversize_history.RULE: oversize_history.was_compacted_since,
    rejected_image.RULE: rejected_image.has_offloaded_since,
}


def was_cured_without_a_mark(exam: Exam, failure: Failure) -> bool:
    return any(has_sign(exam) for rule, has_sign in _SIGNS.items() if rule in failure.rules)
