from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit, Insert
from sessiondoctor._formats import builders
from sessiondoctor._language import tr
from sessiondoctor._replay.turns import Turn
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import last_failure, rejection, rejection_for
from sessiondoctor._rules.blame.suspected_shapes import suspect
from sessiondoctor._rules.fault import NO_SEND, NOTE, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import oversize_history
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.shapes import MESSAGE_AFTER_RESULT
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _closing_replies(exam: Exam, turns: list[Turn]) -> Iterator[Edit]:
    for turn in turns:
        assert turn.end_row is not None
        turn_and_step = {"turn": turn.number, "step": turn.steps + 1}
        message_id = builders.minted_id(turn_and_step, exam.log.event(turn.end_row).get("time"))
        content = [builders.text_block("[The turn ended here, before a reply to these tool results.]")]
        yield Insert(turn.end_row, {"type": "step/start", "data": turn_and_step})
        yield Insert(turn.end_row, builders.reply(exam.format, turn_and_step, message_id, exam.ledger.route, content))
        yield Insert(turn.end_row, {"type": "step/end", "data": turn_and_step})


def _are_turns_failing(exam: Exam) -> bool:
    failure = exam.shared(rejection) or last_failure(exam)
    if failure is None or any(rule.is_outside_history for rule in failure.rules):
        return False
    return not failure.was_cured_without_a_mark(exam)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds turns whose last message in the model's view is a tool result."""
    if all(turn.ending == "completed" for turn in exam.turns.all):
        return
    last_kinds: dict[int, str] = {}  # by the turn's first row
    for row in exam.surface.nodes:
        while exam.kinds[row] == "tool/result" and row in exam.surface.spans:
            row = exam.surface.spans[row][0]
        if (turn := exam.turns.at(row)) and turn.end_row is not None and row < turn.end_row:
            last_kinds[turn.start_row] = exam.kinds[row]
    turns = [turn for turn in exam.turns.all if last_kinds.get(turn.start_row) == "tool/result"]
    if turns:
        summary = tr("Closed {turns} with a short reply.", turns=plural(len(turns), "turn"))
        fix = Fix.safe(summary, partial(_closing_replies, exam, turns)) if exam.ledger.route else None
        detail = tr("the turn ended on a tool result")
        if len(turns) > 1:
            detail = tr("the turn ended on a tool result, as did {turns}", turns=plural(len(turns) - 1, "later turn"))
        if failure := rejection_for(exam, RULE):
            detail = tr("{detail}, and this provider rejects that", detail=detail)
            yield failure.about(Fault(turns[0].end_row, detail, NO_SEND, fix, is_a_shape=True))
        elif suspicion := suspect(exam, RULE, MESSAGE_AFTER_RESULT):
            yield suspicion.fault(exam, fix)
        else:
            advice = tr("That is healthy. Repair it only if your gateway rejects later requests.")
            yield Fault(turns[0].end_row, detail, NOTE, fix, advice=advice, is_minor=not _are_turns_failing(exam))


RULE: Rule = Rule(
    id="turn-ends-on-tool-result",
    stage=stages.REQUEST,
    kind="note",
    cause=(
        "A turn ended after its tools ran. That is healthy, but a few gateways reject a user message "
        "directly after a result. Once turns keep failing after it, it is a problem, and its repair runs by "
        "default."
    ),
    fix_help="Closes each such turn with a short reply.",
    errors=("Unexpected role 'user' after role 'tool'", "roles must alternate"),
    pattern=r"must alternate between user and assistant",
    is_the_usual_cause=True,
    check=check,
    after=[oversize_history.RULE],
)
