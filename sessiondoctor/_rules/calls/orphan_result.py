from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._edit.edits import Drop, Edit, Move, Replace
from sessiondoctor._formats import builders
from sessiondoctor._formats.events import is_stand_in
from sessiondoctor._formats.messages import answered_id, blocks_of, body_of, set_answered_id
from sessiondoctor._formats.references import without_numbering
from sessiondoctor._language import tr
from sessiondoctor._replay.calls import Call
from sessiondoctor._rules import stages
from sessiondoctor._rules.calls import unadvertised_call
from sessiondoctor._rules.calls._steps import SHOWS_MORE, calls_in_step, missing_reply
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import Gap
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.chat_keys import impact_if_chat_stops
from sessiondoctor._rules.shared.draft import Draft
from sessiondoctor._rules.views.exam import Exam


def _readdressed(exam: Exam, row: int, call: Call) -> list[Edit]:
    draft = Draft(exam)
    for version in exam.versions_of(row):
        set_answered_id(draft[version], call.id)
    return draft.edits()


def _as_messages(exam: Exam, row: int) -> Iterator[Edit]:
    for version in exam.versions_of(row):
        event = exam.log.event(version)
        content = [builders.text_block("[Output of a tool call that is no longer in this log]"), *blocks_of(event)]
        message_id = dig(event, "data", "message", "id") or builders.minted_id(exam.log.header["id"], row)
        source = builders.plugin_source(exam.format, "sessiondoctor")
        data = {"id": message_id, "role": "user", "content": content, "source": source}
        yield Replace(version, event | {"type": "user/message", "data": data})


def _calls_by_id(exam: Exam) -> dict[str, list[Call]]:
    by_id = defaultdict(list)
    for call in exam.calls.all:
        by_id[str(call.id)].append(call)
    return by_id


def _cure_for_second_result(exam: Exam, row: int, event: Json) -> Fix | None:
    call_id = answered_id(event)
    alike = exam.shared(_calls_by_id).get(str(call_id), [])
    made = [call for call in alike if call.id == call_id and call.message_row < row]
    if not made or (first := made[-1].result_row) is None:
        return None
    earlier = exam.log.event(first)
    if without_numbering(earlier) == without_numbering(event) or is_stand_in(event):
        return Fix.safe(tr("Removed the copy."), lambda: [Drop(row)])
    if is_stand_in(earlier):
        return Fix.safe(tr("Removed the placeholder, and kept the real result."), lambda: [Drop(first)])
    return None


def _cure_for_misaddressed_result(exam: Exam, row: int, event: Json) -> Fix | None:
    unanswered = [call for call in calls_in_step(exam, row) if call.result_row is None]
    if later := [call for call in unanswered if call.id == answered_id(event) and call.message_row > row]:
        last_row = later[0].message_row if later[0].call_row is None else later[0].call_row
        return Fix.safe(tr("Moved it after its call."), lambda: [Move(row, last_row + 1)])
    cited = exam.row_of(dig(event, "sourceEventSeqs", 0))
    for call in unanswered:
        if cited is not None and call.call_row == cited and "toolCallId" in body_of(event):
            return Fix.safe(tr("Gave it the id of the call that it cites."), partial(_readdressed, exam, row, call))
    return None


def check(exam: Exam) -> Iterator[Fault]:
    """Finds results for which no call is waiting."""
    for row in exam.calls.stray_results:
        event = exam.log.event(row)
        gaps = [Gap.of_a_reply(exam.log, row)]
        fix = (
            _cure_for_second_result(exam, row, event)
            or _cure_for_misaddressed_result(exam, row, event)
            or Fix.guess(tr("Kept its content as a message."), partial(_as_messages, exam, row), tr(SHOWS_MORE), gaps)
        )
        impact = exam.impact_once_checked | exam.impact_if_visible(row) | impact_if_chat_stops(exam, "call")
        is_answered = any(call.id == answered_id(event) for call in calls_in_step(exam, row))
        missing = None if is_answered else missing_reply(exam, row)
        yield Fault(row, tr("a tool result answers no waiting call"), impact, fix, missing=missing)


RULE = Rule(
    id="orphan-result",
    stage=stages.CALLS,
    kind="safe or opt-in",
    cause="A result answers a call that was answered already, or was never made.",
    fix_help="Removes a copy or a placeholder. Any other result becomes a plain message on request.",
    errors=(
        "has no advertised tool lifecycle",
        "tool result has no matching call",
        "must be a response to a preceding",
    ),
    check=check,
    after=[unadvertised_call.RULE],
)
