"""Cures that several rules use."""

import string
from functools import partial

from sessiondoctor._codec.values import dig
from sessiondoctor._edit.editor import cover
from sessiondoctor._edit.edits import Drop, Edit, Replace
from sessiondoctor._formats.builders import SET_ASIDE, digest
from sessiondoctor._formats.messages import body_of, message_of
from sessiondoctor._formats.vocabulary import DISPATCHES, SHADOWING
from sessiondoctor._language import tr
from sessiondoctor._replay.calls import Call
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import Gap
from sessiondoctor._rules.shared.draft import Reply
from sessiondoctor._rules.shared.reasoning import has_ids_in_halves
from sessiondoctor._rules.views.exam import Exam

_NAMING_A_CALL = (*DISPATCHES, "approval/asked", "job/registered", "job/settled")
_LETTERS_AND_DIGITS = string.ascii_letters + string.digits


def set_aside(exam: Exam, row: int) -> list[Edit]:
    """Keep a row where dsh will step over it. Where the upgrade would refuse such a row, it must go."""
    if exam.format.upgrade_wants_exact_rows:
        return [Drop(row)]
    event = exam.log.event(row)
    has_time = type(event.get("time")) is int and abs(event["time"]) < 2**53
    time = event["time"] if has_time else exam.log.header["createdAt"]
    return [Replace(row, {"type": SET_ASIDE, "seq": exam.seqs[row], "time": time, "data": event, "ignorable": True})]


def setting_aside(exam: Exam, row: int) -> Fix:
    if exam.format.upgrade_wants_exact_rows:
        loses = tr("the row, which only the original log keeps")
    else:
        loses = tr("the row's effect; it stays in the log, and dsh ignores it")
    gap = Gap.in_place_of(exam.log, row, exam.kinds[row])
    return Fix.lossy(tr("Set the row aside."), partial(set_aside, exam, row), loses, [row], [gap])


def covering(exam: Exam, row: int, nodes: list[int]) -> list[Edit]:
    """Make a replacement, or a compaction's record of one, cover exactly these rows."""
    event = exam.log.event(row)
    if not nodes and event["type"] in SHADOWING:
        return set_aside(exam, row)
    if not nodes:
        return [Replace(row, event | {"surfaceOp": "append"})]
    cover(event, exam.format, [exam.seqs[node] for node in nodes])
    if event["type"] == "tool/result":
        exam.require_sound(row, nodes[0])
        content = body_of(event)["content"]
        event["data"] = exam.log.event(nodes[0])["data"]
        body_of(event)["content"] = content
    return [Replace(row, event)]


def _new_call_id(exam: Exam, call: Call) -> str:
    """The same in a fork as in its parent, and nine letters or digits, which every provider takes."""
    unique = digest(exam.log.event(call.message_row).get("time"), call.turn, call.step, call.nth, call.id)
    return "".join(_LETTERS_AND_DIGITS[byte % len(_LETTERS_AND_DIGITS)] for byte in bytes.fromhex(unique)[:9])


def _rows_while_it_ran(exam: Exam, call: Call) -> range:
    """No rows if another call of the reply has the same id, since they could then be either's."""
    shares_id = any(other is not call and other.id == call.id for other in exam.calls_by_reply[call.message_row])
    if shares_id or call.call_row is None or call.result_row is None:
        return range(0)
    return range(call.call_row, call.result_row)


def with_new_ids(exam: Exam, row: int, calls: list[Call]) -> list[Edit]:
    """Give these calls of one reply new ids, in every copy and in the rows that name them."""
    reply = Reply(exam, row)
    for call in calls:
        streamed = None if call.id else reply.first_streamed(call, "id")
        # The second half ties the call to the reasoning of its reply.
        item = "".join(str(call.id).partition("|")[1:]) if has_ids_in_halves(exam, message_of(reply.event)) else ""
        new_id = streamed or _new_call_id(exam, call) + item
        reply.set_member(call, "id", new_id)
        for inner in _rows_while_it_ran(exam, call):
            data = reply[inner].get("data") if exam.kinds[inner] in _NAMING_A_CALL else None
            data = dig(data, "toolCall") or data
            if isinstance(data, dict):
                data |= {key: new_id for key in ("callId", "rootCallId", "parentCallId") if data.get(key) == call.id}
    return reply.edits()
