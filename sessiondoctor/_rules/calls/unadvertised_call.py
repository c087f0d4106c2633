from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json
from sessiondoctor._edit.edits import Drop, Edit, Insert, Move, Replace
from sessiondoctor._formats import builders
from sessiondoctor._language import tr
from sessiondoctor._replay.calls import Call
from sessiondoctor._rules import stages
from sessiondoctor._rules.calls._steps import SHOWS_MORE, calls_in_step, missing_reply, reply_in_step
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.chat_keys import impact_if_chat_stops
from sessiondoctor._rules.shared.draft import Reply
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _aligned(exam: Exam, call: Call, row: int) -> Iterator[Edit]:
    block = Reply(exam, call.message_row).block_of(call)
    event = exam.log.event(row)
    event["data"].update(callId=call.id, name=block["name"], arguments=block["arguments"])
    yield Replace(row, event)
    if row < call.message_row:
        yield Move(row, call.message_row + 1)
    elif call.result_row is not None and call.result_row < row:
        yield Move(row, call.result_row)


def _advertised(exam: Exam, rows: list[int]) -> list[Edit]:
    """The step's reply makes these calls too, or a new reply does, so that their results stay what they are."""
    calls = [exam.log.event(row)["data"] for row in rows]
    blocks = [
        {"type": "tool-call", "id": call["callId"], "name": call["name"], "arguments": call["arguments"]}
        for call in calls
    ]
    if (own := reply_in_step(exam, rows[0])) is not None:  # the chat draws only one reply for a step
        reply = Reply(exam, own)
        reply.set_content([*reply.blocks, *blocks])
        return reply.edits()
    turn_and_step = {key: calls[0].get(key) for key in ("turn", "step")}
    route = exam.ledger.route or {"provider": "unknown", "model": "unknown"}
    return [
        Insert(
            rows[0],
            builders.reply(exam.format, turn_and_step, builders.minted_id(turn_and_step, blocks), route, blocks),
        )
    ]


def _dropped(row: int) -> list[Edit]:
    return [Drop(row)]


def _names_a_call(data: Json) -> bool:
    return all(isinstance(data.get(key), str) for key in ("callId", "name", "arguments")) and bool(data["callId"])


def _meant_call(exam: Exam, data: Json, unstarted: list[Call]) -> Call | None:
    for call in unstarted:
        if call.id == data.get("callId"):
            return call
    for call in unstarted:
        if Reply(exam, call.message_row).block_of(call).get("arguments") == data.get("arguments"):
            return call
    return None


def check(exam: Exam) -> Iterator[Fault]:
    """Finds `tool/call` rows that differ from the call in the reply, or that no reply makes."""
    impact = (
        exam.impact_once_checked | impact_if_chat_stops(exam, "call")
        if exam.calls.stray_calls
        else exam.impact_once_checked
    )
    for call in exam.calls.misquoted:
        assert call.call_row is not None
        fix = Fix.safe(tr("Made it match the reply."), partial(_aligned, exam, call, call.call_row))
        yield Fault(call.call_row, tr("tool/call differs from the call in the reply"), impact, fix)
    unmade: dict[str, list[int]] = defaultdict(list)
    taken: set[Call] = set()
    for row in exam.calls.stray_calls:
        data, calls = exam.log.event(row)["data"], calls_in_step(exam, row)
        if meant := _meant_call(exam, data, [call for call in calls if call.call_row is None and call not in taken]):
            taken.add(meant)
            fix = Fix.safe(tr("Made it match the reply."), partial(_aligned, exam, meant, row))
            yield Fault(row, tr("tool/call has the wrong id or place"), impact, fix)
        elif any(call.id == data.get("callId") for call in calls) or not _names_a_call(data):
            fix = Fix.safe(tr("Removed the row."), partial(_dropped, row))
            yield Fault(row, tr("tool/call repeats another, or names no call"), impact, fix)
        else:
            unmade[f"{data.get('turn')} {data.get('step')}"].append(row)
    for rows in unmade.values():
        detail = tr("no reply asks for {calls} that the log records", calls=plural(len(rows), "tool call"))
        fix = Fix.guess(tr("Put the calls into the step's reply."), partial(_advertised, exam, rows), tr(SHOWS_MORE))
        yield Fault(rows[0], detail, impact, fix, missing=missing_reply(exam, rows[0]))


RULE = Rule(
    id="unadvertised-call",
    stage=stages.CALLS,
    kind="safe or opt-in",
    cause="A `tool/call` row differs from the call in the reply, or no reply makes it.",
    fix_help="Makes the row match the reply. If no reply makes the call, adds it to the step's reply on request.",
    errors=("has no advertised tool lifecycle", "does not match one advertised tool call"),
    check=check,
)
