from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit, Move, Replace
from sessiondoctor._formats.messages import answered_id
from sessiondoctor._language import tr
from sessiondoctor._replay.calls import Call
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import Gap
from sessiondoctor._rules.rule import LaterCheck, Rule
from sessiondoctor._rules.structure import duplicate_call_id
from sessiondoctor._rules.views.exam import Exam


def _moved_into_step(exam: Exam, call: Call, rows: list[int]) -> Iterator[Edit]:
    assert call.closed_at is not None
    for row in rows:
        event = exam.log.event(row)
        event["data"].update(call.turn_and_step)
        yield Replace(row, event)
        yield Move(row, call.closed_at, call.message_row)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds results, and their `tool/call` rows, that stand after the end of their step."""
    if not exam.calls.stray_results and not exam.calls.stray_calls:
        return
    waiting: dict[str, list[Call]] = defaultdict(list)
    for call in exam.calls.unanswered:
        waiting[str(call.id)].append(call)
    late: dict[Call, list[int]] = defaultdict(list)
    for row in sorted(exam.calls.stray_calls + exam.calls.stray_results):
        event = exam.log.event(row)
        is_result = event["type"] == "tool/result"
        candidates = waiting[str(answered_id(event))]
        earlier = [call for call in candidates if call.message_row < row and (is_result or call.call_row is None)]
        if earlier:
            turn_and_step = {key: event["data"].get(key) for key in ("turn", "step")}
            call = next((call for call in earlier if call.turn_and_step == turn_and_step), earlier[-1])
            late[call].append(row)
            if is_result:
                candidates.remove(call)
    for call, rows in late.items():
        fix = Fix.safe(tr("Moved the result into its step."), partial(_moved_into_step, exam, call, rows))
        impact = exam.impact_once_checked | exam.impact_if_visible(call.message_row)
        yield Fault(rows[-1], tr("a tool call's result comes after the end of its step"), impact, fix)


def _gathered(calls: list[Call], before: int) -> list[Edit]:
    rows = (row for call in calls for row in (call.call_row, call.result_row) if row is not None and row > before)
    return [Move(row, before, calls[0].message_row) for row in sorted(rows)]


def check_separated(exam: Exam) -> Iterator[Fault]:
    """Finds a message between a reply and its results. From 0.2, dsh itself moves results past a user message."""
    in_the_way = {"assistant/message"}
    if not exam.format.builds_requests_itself:
        in_the_way |= {"user/message", "system/message"}
    for row, calls in exam.calls_by_reply.items():
        if row not in exam.visible:
            continue
        last_result = max((call.result_row for call in calls if call.result_row is not None), default=row)
        for other in range(row + 1, last_result):
            if exam.kinds[other] in in_the_way and other in exam.visible and other not in exam.surface.replacing:
                gaps = [Gap.of_a_reply(exam.log, other)]
                fix = Fix.safe(tr("Moved the result before it."), partial(_gathered, calls, other), gaps)
                yield Fault(other, tr("a message comes between a tool call and its result"), NO_SEND, fix)
                break


RULE = Rule(
    id="misplaced-result",
    stage=stages.STRUCTURE,
    kind="safe",
    cause=(
        "A result comes after the end of its step, as a repair by hand leaves it, or another message "
        "separates it from its call."
    ),
    fix_help="Moves the result to its call.",
    errors=("leaves unresolved tool call", "must be followed by tool messages"),
    check=check,
    after=[duplicate_call_id.RULE],
    later_checks=[LaterCheck(stages.REFERENCES, check_separated)],
)
