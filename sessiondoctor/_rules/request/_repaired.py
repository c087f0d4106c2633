"""Tells whether the last failures came before a repair that has dealt with their cause."""

import re

from sessiondoctor._formats import builders
from sessiondoctor._rules.calls import dangling_call, orphan_result
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.matching import rules_for_error
from sessiondoctor._rules.request import invalid_arguments, lone_surrogate, unsupported_content
from sessiondoctor._rules.request._failures import Failures, is_dealt_with, last_failures
from sessiondoctor._rules.rows import empty_call_id, empty_call_name
from sessiondoctor._rules.structure import duplicate_call_id, misplaced_result

# What each cure leaves in the rows that it mends.
_TRACES = {
    dangling_call.RULE: re.compile(builders.INTERRUPTED_ID.encode()),
    invalid_arguments.RULE: re.compile(b"raw_arguments"),
    lone_surrogate.RULE: re.compile("\ufffd".encode() + rb"|\\ufffd"),
    duplicate_call_id.RULE: re.compile(rb'"call_[0-9a-f]{24}"'),
}
_CURED_WITHOUT_TRACE = {
    misplaced_result.RULE,
    orphan_result.RULE,
    empty_call_id.RULE,
    empty_call_name.RULE,
    unsupported_content.RULE,
}


def _is_explained_by_repair(exam: Exam, failures: Failures) -> bool:
    named = set(rules_for_error(failures.message))
    if is_dealt_with(exam, failures) or named & _CURED_WITHOUT_TRACE:
        return True
    if any(_TRACES[rule].search(exam.log.lines[row]) for rule in named & _TRACES.keys() for row in exam.surface.nodes):
        return True
    # Whatever the provider's words, mended calls that it has not been sent yet are the likely cause.
    turn = exam.turns.at(failures.last_reply)
    closed_by_dsh = turn is not None and turn.ending == "interrupted"
    unsent = [exam.log.lines[row] for row in exam.surface.nodes if row >= failures.last_reply]
    traces = (trace for rule, trace in _TRACES.items() if rule is not lone_surrogate.RULE)
    return not closed_by_dsh and any(trace.search(line) for trace in traces for line in unsent)


def unexplained_failures(exam: Exam) -> Failures | None:
    failures = exam.shared(last_failures)
    if failures is None or failures.mention(dangling_call.SCHEDULER_CRASH) or _is_explained_by_repair(exam, failures):
        return None
    return failures


def rewind_advice(failures: Failures) -> str:
    if failures.last_good is None:
        return "No turn of this session has completed; start a new one."
    return f"The last good turn is {failures.last_good}; `doctor rewind` makes a new session from there."
