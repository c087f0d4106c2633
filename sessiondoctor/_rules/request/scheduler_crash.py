from collections.abc import Iterator

from sessiondoctor._formats.events import is_stand_in
from sessiondoctor._language import tr
from sessiondoctor._replay.turns import Turn
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import last_failure
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.second_tools_copy import advice_after_a_crash
from sessiondoctor._rules.views.exam import Exam


def _has_a_dangling_call(exam: Exam, turn: Turn) -> bool:
    """Also if this very repair has just answered it. The finding for that call says all there is to say of the turn."""
    rows = range(turn.start_row, turn.end_row or len(exam.kinds))
    calls = (call for row in rows for call in exam.calls_by_reply.get(row, ()))
    return any(call.result_row is None or exam.log.origins[call.result_row] < 0 for call in calls)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a last turn that died as soon as it called a tool."""
    if (failure := last_failure(exam)) and RULE in failure.rules and not _has_a_dangling_call(exam, failure.turns[-1]):
        detail = tr("the last turn died inside dsh's tool scheduler")
        in_the_turn = (call for call in exam.calls.all if call.message_row > failure.turns[-1].start_row)
        cut_off = [call for call in in_the_turn if call.result_row and is_stand_in(exam.log.event(call.result_row))]
        advice = advice_after_a_crash(exam.context)
        yield Fault(failure.row, detail, NOTE, advice=advice, may_have_run=exam.started(cut_off), blame=failure.blame)


RULE: Rule = Rule(
    id="scheduler-crash",
    stage=stages.REQUEST,
    kind="note",
    cause=(
        "The last turn died as soon as it called a tool: dsh has loaded two copies of dsh-tools, usually through a "
        "plugin or a source build. From 0.2 the log stays sound, but every turn with a tool dies the same way."
    ),
    fix_help="There is no repair in the log. Remove the plugin that brings its own dsh-tools, or install dsh afresh.",
    errors=("reading 'prepare'", "undefined (reading 'prepare')"),
    check=check,
    is_outside_history=True,
)
