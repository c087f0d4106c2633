from collections.abc import Iterator

from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.request import upload_deadlock
from sessiondoctor._rules.request._failures import last_failures
from sessiondoctor._rules.rule import Rule, Stage

_TOO_LONG = r"CONTEXT_WINDOW|context (length|window)|maximum context|too long|Invalid string length|\b413\b"


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a last turn that failed because the history is too long."""
    if (failures := exam.shared(last_failures)) and failures.mention(_TOO_LONG):
        advice = "Try /compact or a model with a larger context, or `doctor rewind --to-turn N`."
        detail = "the history is too long to send"
        yield Fault(failures.turns[-1].end_row, detail, NOTE, advice=advice, quote=failures.message)


RULE = Rule(
    id="oversize-history",
    stage=Stage.REQUEST,
    kind="note",
    cause="The history is too long for the model, or for dsh to put into one request.",
    cure="There is no cure in the log. Try `/compact`, a larger model, or `doctor rewind --to-turn N`.",
    errors=("CONTEXT_WINDOW_EXCEEDED", "maximum context length", "Invalid string length"),
    check=check,
    superseded_by=[upload_deadlock.RULE],
    explains_failures=True,
)
