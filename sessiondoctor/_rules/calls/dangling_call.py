from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import dig
from sessiondoctor._edit.edits import Edit, Insert
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats.builders import INTERRUPTED_ID, interrupted_result
from sessiondoctor._language import tr
from sessiondoctor._replay.calls import Call, by_reply
from sessiondoctor._rules import stages
from sessiondoctor._rules.calls import orphan_result
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.second_tools_copy import advice_after_a_crash
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural, sentences

SCHEDULER_CRASH = "reading 'prepare'"


def _results_for(exam: Exam, calls: list[Call]) -> Iterator[Edit]:
    for call in calls:
        assert call.closed_at is not None
        if not isinstance(call.id, str):
            raise CannotFix(tr("the call has no id that a result could name"))
        call_seq = None if call.call_row is None else exam.seqs[call.call_row]
        result = partial(interrupted_result, exam.format, call.turn_and_step, call.id, call_seq)
        yield Insert(call.closed_at, result, owner=call.message_row)


def _summary(calls: list[Call]) -> str:
    summary = tr("Marked {calls} as interrupted.", calls=plural(len(calls), "call"))
    started = [call for call in calls if call.call_row is not None]
    if not started:
        return summary
    if len(started) < len(calls):
        return sentences(summary, tr("{number} of them may have run: check the effects.", number=len(started)))
    if len(calls) == 1:
        return sentences(summary, tr("It may have run: check the effects."))
    return sentences(summary, tr("They may have run: check the effects."))


def _has_made_up_results(exam: Exam) -> bool:
    """dsh writes such results itself only in a turn that it ends as interrupted."""
    made_up = (row for row in exam.visible if str(exam.surface.ids.get(row)).startswith(INTERRUPTED_ID))
    return any(turn is not None and turn.ending != "interrupted" for turn in map(exam.turns.at, made_up))


def check(exam: Exam) -> Iterator[Fault]:
    """Finds calls whose step ended without a result for them."""
    for row, calls in by_reply(exam.calls.unanswered).items():
        turn = exam.turns.at(row)
        crashed = turn is not None and SCHEDULER_CRASH in str(dig(turn.error, "message"))
        yield Fault(
            row,
            tr("{calls} never got a result", calls=plural(len(calls), "tool call")),
            exam.impact_once_checked | exam.impact_if_visible(row),
            Fix.safe(_summary(calls), partial(_results_for, exam, calls)),
            advice=advice_after_a_crash(exam.context) if crashed else None,
            may_have_run=exam.started(calls),
        )


RULE = Rule(
    id="dangling-call",
    stage=stages.CALLS,
    kind="safe",
    cause=(
        "A turn died while tools were running, and dsh closed the step without a result for each call. If "
        "the error was `reading 'prepare'`, dsh has loaded two copies of dsh-tools, usually through a "
        "plugin or a source build. It will happen again until the second copy is removed."
    ),
    fix_help="Inserts the results that dsh itself writes after a crash. A call that had started may have run.",
    errors=(
        "leaves unresolved tool call",
        "must be followed by tool messages",
        "need immediate results",
        "history ends with unresolved tools",
        "insufficient tool messages",
        "No tool output found for function call",
        "reading 'prepare'",
    ),
    is_the_usual_cause=True,
    openings=("An assistant message with 'tool_calls'", "DeepSeek Messages tool calls need"),
    check=check,
    has_an_unmarked_cure=_has_made_up_results,
    after=[orphan_result.RULE],
)
