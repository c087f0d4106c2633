"""Puts words that no rule knows in place of a case's errors."""

import copy

from sessiondoctor._rules import stages
from sessiondoctor._rules.registry import rules
from tests.helpers.cases import CASES
from tests.helpers.cases.registry import add_failed_turns

MEANINGLESS = "The upstream service could not process this request (ref 7c1e)."
SAFE_CURES_OF_REQUESTS = [
    case
    for case in CASES
    if case.remedy == "fix" and (rules()[case.rule].stage is stages.REQUEST or case.rule.startswith("empty-call"))
]


def _with_a_header(session, reason, **config):
    """In the first of the last turns that failed without a reply, or at the end."""
    last_reply = session.index(session.of("assistant/message")[-1])
    turn_ends = [each for each in session.of("turn/end") if session.index(each) > last_reply]
    step_ends = [each for each in session.of("step/end") if session.index(each) > session.index(turn_ends[0])]
    header = copy.deepcopy(session.of("request/header")[-1])
    header["data"]["reason"] = reason
    header["data"]["header"]["config"] |= config
    return session.insert(step_ends[0], header) if step_ends else session


def on_another_model(session):
    return _with_a_header(session, "change", model="another")


def write_reworded(case, home):
    """The recordings were accepted with their shapes, so the failures begin with a restart of dsh."""
    session = case.untouched()
    built = case.build(session, home, True)
    if isinstance(built, bytes):
        return session.write(home, built)
    last_reply = session.index(session.of("assistant/message")[-1])
    for end in session.of("turn/end"):
        reason = end["data"]["reason"]
        if "error" in reason and session.index(end) > last_reply:
            was_an_outage = reason["error"].get("status") == 503
            reason["error"] |= (
                {} if was_an_outage else {"message": MEANINGLESS, "code": "INVALID_REQUEST", "status": 400}
            )
    add_failed_turns(session, 2, MEANINGLESS)
    return _with_a_header(session, "resume").write(home)
