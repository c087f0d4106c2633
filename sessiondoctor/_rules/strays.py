"""Checks for `tool/call` rows and results that match no call in a reply."""

from bisect import bisect_left
from collections.abc import Iterator

from sessiondoctor._edit import Drop, Edit, Insert, Move, Replace
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import answered_id, blocks_of, body_of, set_answered_id
from sessiondoctor._formats.references import without_numbering
from sessiondoctor._log import Json, dig
from sessiondoctor._replay.calls import Call
from sessiondoctor._rules.draft import Draft, Reply
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import Issue

_GUESS = "nothing, but the model sees something that it did not see before"


def _calls_in_step(exam: Exam, row: int) -> list[Call]:
    """The calls that the step around a row has made, before or after it."""
    first = next((at for at in range(row, -1, -1) if exam.kinds[at] == "step/start"), 0)
    last = next((at for at in range(row, len(exam.kinds)) if exam.kinds[at] == "step/end"), len(exam.kinds))
    start, stop = (bisect_left(exam.calls.all, at, key=lambda call: call.message_row) for at in (first, last))
    return exam.calls.all[start:stop]


def _aligned(exam: Exam, call: Call, row: int) -> Iterator[Edit]:
    block = Reply(exam, call.message_row).block_of(call)
    event = exam.log.event(row)
    event["data"].update(callId=call.id, name=block["name"], arguments=block["arguments"])
    yield Replace(row, event)
    if row < call.message_row:
        yield Move(row, call.message_row + 1)
    elif call.result_row is not None and call.result_row < row:
        yield Move(row, call.result_row)


def _advertised(exam: Exam, rows: list[int]) -> Iterator[Edit]:
    """A reply to stand for the one that made these calls, so that their results stay what they are."""
    calls = [exam.log.event(row)["data"] for row in rows]
    blocks = [
        {"type": "tool-call", "id": call["callId"], "name": call["name"], "arguments": call["arguments"]}
        for call in calls
    ]
    place = {key: calls[0][key] for key in ("turn", "step")}
    route = exam.ledger.route or {"provider": "unknown", "model": "unknown"}
    yield Insert(rows[0], builders.reply(exam.version, place, builders.minted_id(place, blocks), route, blocks))


def _is_call(data: Json) -> bool:
    return all(isinstance(data.get(key), str) for key in ("callId", "name", "arguments")) and bool(data["callId"])


def unadvertised_calls(exam: Exam) -> Iterator[Issue]:
    def issue(row: int, detail: str, edits: Iterator[Edit], cure: str, loses: str | None = None) -> Issue:
        return Issue("unadvertised-call", row, detail, exam.audited, edits, cure, loses)

    aligned = "Made it match the reply."
    for call in exam.calls.misquoted:
        row = call.call_row or 0
        yield issue(row, "tool/call differs from the call in the reply", _aligned(exam, call, row), aligned)
    unmade: dict[str, list[int]] = {}
    taken: set[Call] = set()
    for row in exam.calls.stray_calls:
        data, calls = exam.log.event(row)["data"], _calls_in_step(exam, row)
        unstarted = [call for call in calls if call.call_row is None and call not in taken]
        alike = [call for call in unstarted if call.id == data.get("callId")] or [
            call
            for call in unstarted
            if Reply(exam, call.message_row).block_of(call).get("arguments") == data.get("arguments")
        ]
        if alike:
            taken.add(alike[0])
            yield issue(row, "tool/call has the wrong id or place", _aligned(exam, alike[0], row), aligned)
        elif any(call.id == data.get("callId") for call in calls) or not _is_call(data):
            yield issue(row, "tool/call repeats another, or names no call", iter([Drop(row)]), "Removed the row.")
        else:
            unmade.setdefault(f"{data.get('turn')} {data.get('step')}", []).append(row)
    for rows in unmade.values():
        detail = "no reply makes the call in this row" + (f" and {len(rows) - 1} more" if len(rows) > 1 else "")
        yield issue(rows[0], detail, _advertised(exam, rows), "Added a reply that makes the calls.", _GUESS)


def _readdressed(exam: Exam, row: int, call: Call) -> Iterator[Edit]:
    draft = Draft(exam)
    for version in exam.versions_of(row):
        set_answered_id(draft[version], call.id)
    yield from draft.edits()


def _as_messages(exam: Exam, row: int) -> Iterator[Edit]:
    for version in exam.versions_of(row):
        event = exam.log.event(version)
        content = [builders.text_block("[Output of a tool call that is no longer in this log]"), *blocks_of(event)]
        message_id = dig(event, "data", "message", "id") or builders.minted_id(exam.log.header["id"], row)
        source = builders.plugin_source(exam.version, "sessiondoctor")
        data = {"id": message_id, "role": "user", "content": content, "source": source}
        yield Replace(version, event | {"type": "user/message", "data": data})


def _resolve(exam: Exam, row: int) -> tuple[Iterator[Edit], str, str | None]:
    event = exam.log.event(row)
    same_id = [call for call in exam.calls.all if call.id == answered_id(event)]
    made = [call for call in same_id if call.message_row < row]
    if made and (first := made[-1].result_row) is not None:
        earlier = exam.log.event(first)
        if without_numbering(earlier) == without_numbering(event) or builders.is_repair_result(event):
            return iter([Drop(row)]), "Removed the copy.", None
        if builders.is_repair_result(earlier):
            return iter([Drop(first)]), "Removed the stand-in, and kept the real result.", None
    unanswered = [call for call in _calls_in_step(exam, row) if call.result_row is None]
    cited = exam.row_of(dig(event, "sourceEventSeqs", 0))
    for call in unanswered:
        if call.id == answered_id(event) and call.message_row > row:
            return iter([Move(row, (call.call_row or call.message_row) + 1)]), "Moved it after its call.", None
        if cited is not None and call.call_row == cited and "toolCallId" in body_of(event):
            return _readdressed(exam, row, call), "Gave it the id of the call that it cites.", None
    return _as_messages(exam, row), "Kept its content as a message.", _GUESS


def orphan_results(exam: Exam) -> Iterator[Issue]:
    for row in exam.calls.stray_results:
        impact = exam.audited | exam.if_visible(row)
        yield Issue("orphan-result", row, "a tool result answers no waiting call", impact, *_resolve(exam, row))
