from collections.abc import Iterator

from sessiondoctor._formats.messages import blocks_of
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.request import oversize_history, reasoning_only_reply, upload_deadlock
from sessiondoctor._rules.request._repaired import rewind_advice, unexplained_failures
from sessiondoctor._rules.rule import Rule, Stage


def _adds_tools(exam: Exam, row: int) -> bool:
    if exam.kinds[row] != "developer/message":
        return False
    return any(block.get("type") == "tool-addition" for block in blocks_of(exam.log.event(row)))


def check(exam: Exam) -> Iterator[Fault]:
    """Finds requests that have all failed since tools were added to the conversation."""
    failures = exam.shared(unexplained_failures)
    if failures is None or failures.is_external or len(failures.turns) < 2:
        return
    if any(_adds_tools(exam, node) for node in exam.surface.nodes if node >= failures.last_reply):
        detail = "every request has failed since tools were added to the conversation"
        yield Fault(failures.turns[-1].end_row, detail, NOTE, advice=rewind_advice(failures), quote=failures.message)


RULE = Rule(
    id="rejected-tool-addition",
    stage=Stage.REQUEST,
    kind="note",
    cause="Every request has failed since a `developer/message` added tools.",
    cure="There is no cure in the log. Use `doctor rewind`.",
    check=check,
    superseded_by=[upload_deadlock.RULE, oversize_history.RULE, reasoning_only_reply.RULE],
    explains_failures=True,
)
