"""dsh cures two causes of failed turns by itself, and leaves none of our marks."""

from sessiondoctor._rules.request import oversize_history, rejected_image
from sessiondoctor._rules.shared.failures import Failure
from sessiondoctor._rules.views.exam import Exam


def was_cured_by_dsh(exam: Exam, failure: Failure) -> bool:
    was_compacted = oversize_history.RULE in failure.rules and oversize_history.was_compacted_since(exam)
    return was_compacted or (rejected_image.RULE in failure.rules and rejected_image.has_offloaded_since(exam))
