"""Failed turns stay in the log after their cause is cured. This tells a later scan that they are dealt with."""

import re
from collections.abc import Sequence

from sessiondoctor._edit.edits import Insert
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import blocks_of
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.failures import Failure, last_failure, rejection
from sessiondoctor._rules.views.exam import Exam

# The first release left no mark. It put one of these blocks in place of what it took out.
_EARLY_NOTE = (
    r"\[sessiondoctor, after turn (\d{1,9}): (?:this result was removed, as the provider rejected every request with it"
    r"|the image .* was here, but|this reply ended before it said anything).*\]"
)


def _has_early_note(exam: Exam, failure: Failure) -> bool:
    for row in exam.visible.difference(exam.unfollowed):
        for block in blocks_of(exam.log.event(row)):
            note = re.fullmatch(_EARLY_NOTE, str(block.get("text")), re.DOTALL)
            if note and int(note[1]) == failure.turns[-1].number:
                return True
    return False


def shows_its_cure(exam: Exam, failure: Failure) -> bool:
    """Whether the log proves without a mark that a cure for this very error has run."""
    return any(rule.trace(exam) for rule in failure.rules if rule.trace) or _has_early_note(exam, failure)


def _accounts_for(rule: Rule, faults: Sequence[Fault], failure: Failure) -> bool:
    """Each provider has its own words, so any cure for requests counts, unless the error is known for another."""
    if rule in failure.rules or rule.explains_failures:
        return True
    is_for_requests = any(fault.impact is None or "send" in fault.impact.now for fault in faults)
    return is_for_requests and not any(other.explains_failures for other in failure.rules)


def mark_for(cured: Exam, rule: Rule, faults: Sequence[Fault]) -> Insert | None:
    """The row to add to a log in which these faults have just been cured, if it needs one."""
    if not cured.dense:
        return None
    # dsh reports some faults of its own as an outage, so the last failure counts too if the rule knows its error.
    last = last_failure(cured)
    failure = cured.shared(rejection) or (last if last and rule in last.rules else None)
    if failure is None or not _accounts_for(rule, faults, failure) or shows_its_cure(cured, failure):
        return None
    return Insert(len(cured.kinds), builders.cure_mark())
