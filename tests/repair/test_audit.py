"""Each check of the audit alone, where no other would catch the same mistake."""

import pytest

from sessiondoctor._edit import editor
from sessiondoctor._edit.edits import Drop, Insert, Move, Replace
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats.builders import note, text_block
from sessiondoctor._log import Log
from sessiondoctor._repair.audit import audit_conversion, audit_rows
from sessiondoctor._rules.fix import Fix, Safety
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from tests.helpers.cases.registry import plugin_message, replacing
from tests.helpers.logs import content, line, message, recorded


def exam_of(session):
    return Exam(Log.new(session.header, [line(event)[:-1] for event in session.events]), LogContext())


def audit(session, edits, fix=None):
    before = exam_of(session)
    after = Exam(editor.apply(before, edits), LogContext())
    audit_rows(before, after, [], [fix or Fix.safe("Cured.", list)])


def prompts(session):
    return [session.index(event) for event in session.of("user/message", source={"kind": "user"})]


def test_the_order_counts_also_among_messages_that_the_model_no_longer_sees():
    session = recorded("full", 4)
    with pytest.raises(CannotFix, match="before the one"):
        audit(session, [Move(prompts(session)[2], prompts(session)[1])])


def test_the_order_counts_in_the_models_view_where_the_log_keeps_its_own():
    session = recorded("full", 4).until(3)
    first, second = (session.events[row] for row in prompts(session)[1:3])
    for nth, prompt in enumerate((first, second)):
        summary = replacing(session, plugin_message(session, f"Summary {nth}"), prompt)
        message(summary)["id"] += str(nth)
        session.insert(None, summary)
    rows = [len(session.events) - 2, len(session.events) - 1]
    swapped = [replacing(session, session.events[row], other) for row, other in zip(rows, (second, first), strict=True)]
    with pytest.raises(CannotFix, match="before the one"):
        audit(session, [Replace(row, event) for row, event in zip(rows, swapped, strict=True)])


def test_a_result_does_not_leave_the_view_while_its_call_stays():
    session = recorded("full", 4).until(3)
    hiding = replacing(
        session, note(exam_of(session).format, "note", [text_block("Gone.")]), session.first("tool/result")
    )
    with pytest.raises(CannotFix, match="hide the message"):
        audit(session, [Insert(len(session.events), hiding)])


def test_only_a_lossy_cure_may_discard_a_row():
    session = recorded("full", 4).until(3)
    row = prompts(session)[1]
    audit(session, [Drop(row)], Fix("Cured.", list, Safety.LOSSY, discards=[row]))
    with pytest.raises(CannotFix, match="lose the message"):
        audit(session, [Drop(row)], Fix("Cured.", list, Safety.GUESS, discards=[row]))


def test_a_message_may_not_become_a_row_of_another_type_with_the_same_data():
    session = recorded("full", 4).until(3)
    row = session.index(session.of("assistant/message")[-1])
    with pytest.raises(CannotFix, match="lose the message"):
        audit(session, [Replace(row, session.events[row] | {"type": "acme/note"})])


@pytest.mark.parametrize("block", [{"type": "text", "text": "Twice"}, {"type": "tool-call", "id": "c", "name": "a"}])
def test_a_reply_goes_only_if_it_holds_nothing_but_calls_that_another_makes(block):
    session = recorded("full", 4).until(3)
    *_, other, last = session.of("assistant/message")
    content(last)[:] = [block]
    if block["type"] == "text":
        content(other).append(block)
    with pytest.raises(CannotFix, match="lose the message"):
        audit(session, [Drop(session.index(last))])


def test_a_conversion_keeps_also_the_messages_that_the_model_no_longer_sees():
    old, new = recorded("full", 4), recorded("full", 4)
    content(new.events[prompts(new)[0]])[0]["text"] = "Look"
    with pytest.raises(CannotFix, match="hold the same messages"):
        audit_conversion(exam_of(old), exam_of(new))
