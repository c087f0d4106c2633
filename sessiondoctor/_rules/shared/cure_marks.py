"""Failed turns stay in a log after their cause is cured. A mark, added with the cure, says that they are over."""

from collections.abc import Sequence

from sessiondoctor._edit.edits import Insert
from sessiondoctor._formats import builders
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import Failure, last_failure, rejection
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.registry import checks
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._rules.shared.shapes import has_same_shape
from sessiondoctor._rules.views.exam import Exam


def _is_for_requests(before: Exam, cured: Exam, rule: AnyRule, faults: Sequence[Fault[object]]) -> bool:
    """Each provider has its own words, so any cure counts that changes what is sent."""
    if rule.explains_failures or any(fault.impact is None or "send" in fault.impact.now for fault in faults):
        return True
    return before.dense and not has_same_shape(before, cured)


def _has_another_cause(cured: Exam, rule: AnyRule, failure: Failure) -> bool:
    """Two faults can give one error. A mark would then hide the one that only the error reveals."""
    others = (check for other, check in checks(stages.REQUEST) if other in failure.rules and other.explains_failures)
    return not rule.explains_failures and any(any(check(cured)) for check in others)


def mark_for(before: Exam, cured: Exam, rule: AnyRule, faults: Sequence[Fault[object]]) -> Insert | None:
    """The row to add to a log in which these faults have just been cured, if turns have failed for them."""
    if not cured.dense:
        return None
    # dsh reports some faults of its own as an outage, so the last failure counts too if the rule knows its error.
    last = last_failure(cured)
    failure = cured.shared(rejection) or (last if last and (rule in last.rules or faults[0].is_a_shape) else None)
    if failure is None or any(other.is_outside_history for other in failure.rules):
        return None
    accounts_for_it = rule in failure.rules or _is_for_requests(before, cured, rule, faults)
    is_over = accounts_for_it and not _has_another_cause(cured, rule, failure)
    return Insert(len(cured.kinds), builders.cure_mark()) if is_over else None
