"""The first release left no mark after a cure, but a note in place of what it took out."""

import re

from sessiondoctor._formats.messages import blocks_of
from sessiondoctor._rules.shared.failures import Failure
from sessiondoctor._rules.views.exam import Exam

_EARLY_NOTE = (
    r"\[sessiondoctor, after turn (\d{1,9}): (?:this result was removed, as the provider rejected every request with it"
    r"|the image .* was here, but|this reply ended before it said anything).*\]"
)


def has_early_note(exam: Exam, failure: Failure) -> bool:
    for row in exam.visible.difference(exam.unfollowed):
        for block in blocks_of(exam.log.event(row)):
            note = re.fullmatch(_EARLY_NOTE, str(block.get("text")), re.DOTALL)
            if note and int(note[1]) == failure.turns[-1].number:
                return True
    return False
