"""Recognises a cure that left no mark: one by an earlier release of the doctor, by another tool, or by dsh itself.

Nothing here needs an entry for a new cure, since each of those is marked.
"""

import re
from collections.abc import Callable

from sessiondoctor._codec import jsjson
from sessiondoctor._formats.builders import INTERRUPTED_ID, RAW_ARGUMENTS
from sessiondoctor._formats.messages import content_lists
from sessiondoctor._rules.calls import dangling_call
from sessiondoctor._rules.request import invalid_arguments, lone_surrogate, oversize_history, rejected_image
from sessiondoctor._rules.request._early_notes import has_early_note
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._rules.shared.accepted import is_unaccepted
from sessiondoctor._rules.shared.draft import Reply
from sessiondoctor._rules.shared.failures import Failure
from sessiondoctor._rules.structure import duplicate_call_id
from sessiondoctor._rules.views.exam import Exam


def _has_made_up_results(exam: Exam) -> bool:
    """dsh writes such results itself only in a turn that it ends as interrupted."""
    made_up = (row for row in exam.visible if str(exam.surface.ids.get(row)).startswith(INTERRUPTED_ID))
    return any(turn is not None and turn.ending != "interrupted" for turn in map(exam.turns.at, made_up))


def _has_new_call_ids(exam: Exam) -> bool:
    return any(re.fullmatch("call_[0-9a-f]{24}", str(call.id)) for call in exam.calls.all if call.nth)


def _has_replaced_a_half(exam: Exam) -> bool:
    """The half came after the last accepted request, and U+FFFD now stands there."""
    events = (exam.log.event(row) for row in exam.visible if is_unaccepted(exam, row))
    return any("\ufffd".encode() in jsjson.dumps(content_lists(event)) for event in events)


def _has_wrapped_arguments(exam: Exam) -> bool:
    blocks = (block for row in exam.calls_by_reply if row in exam.visible for block in Reply(exam, row).blocks)
    parsed = (jsjson.loads_object(str(block.get("arguments")).encode(errors="replace")) for block in blocks)
    return any(arguments is not None and list(arguments) == [RAW_ARGUMENTS] for arguments in parsed)


_SIGNS: dict[AnyRule, Callable[[Exam], bool]] = {
    dangling_call.RULE: _has_made_up_results,
    duplicate_call_id.RULE: _has_new_call_ids,
    lone_surrogate.RULE: _has_replaced_a_half,
    invalid_arguments.RULE: _has_wrapped_arguments,
    oversize_history.RULE: oversize_history.was_compacted_since,
    rejected_image.RULE: rejected_image.has_offloaded_since,
}


def was_cured_without_a_mark(exam: Exam, failure: Failure) -> bool:
    return any(_SIGNS[rule](exam) for rule in failure.rules if rule in _SIGNS) or has_early_note(exam, failure)
