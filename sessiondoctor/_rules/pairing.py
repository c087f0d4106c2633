"""Checks that every call in a closed step has one result, in its own step and in the form that dsh demands."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit import Edit, Insert, Move, Replace
from sessiondoctor._formats.builders import (
    FORKED_ID,
    INTERRUPTED_ID,
    NOT_STARTED,
    NOT_STARTED_TEXT,
    interrupted_result,
)
from sessiondoctor._formats.messages import answered_id, body_of, message_of
from sessiondoctor._formats.vocabulary import NEWEST
from sessiondoctor._log import Json, dig
from sessiondoctor._replay.calls import Call
from sessiondoctor._rules.call_identity import by_message
from sessiondoctor._rules.draft import Draft, Reply
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import NO_SEND, Issue, plural

SCHEDULER_CRASH = "reading 'prepare'"
TWO_COPIES = (
    "This will happen again until the installation is mended: dsh has loaded two copies of dsh-tools, "
    "usually through a plugin or a source build."
)


def _unanswered(exam: Exam) -> list[Call]:
    return [call for call in exam.calls.all if call.result_row is None and call.closed_at is not None]


def _moved_home(exam: Exam, call: Call, rows: list[int]) -> Iterator[Edit]:
    for row in rows:
        event = exam.log.event(row)
        event["data"].update(call.place)
        yield Replace(row, event)
        yield Move(row, call.closed_at or row, call.message_row)


def misplaced_results(exam: Exam) -> Iterator[Issue]:
    if not exam.calls.stray_results and not exam.calls.stray_calls:
        return
    waiting: dict[str, list[Call]] = defaultdict(list)
    for call in _unanswered(exam):
        waiting[str(call.id)].append(call)
    late: dict[Call, list[int]] = defaultdict(list)
    for row in sorted(exam.calls.stray_calls + exam.calls.stray_results):
        event = exam.log.event(row)
        is_result = event["type"] == "tool/result"
        candidates = waiting[str(answered_id(event))]
        earlier = [call for call in candidates if call.message_row < row and (is_result or call.call_row is None)]
        if earlier:
            place = {key: event["data"].get(key) for key in ("turn", "step")}
            call = next((call for call in earlier if call.place == place), earlier[-1])
            late[call].append(row)
            if is_result:
                candidates.remove(call)
    for call, rows in late.items():
        impact = exam.audited | exam.if_visible(call.message_row)
        detail, cure = "a tool call's result stands after the end of its step", "Moved the result into its step."
        yield Issue("misplaced-result", rows[-1], detail, impact, _moved_home(exam, call, rows), cure)


def _results_for(exam: Exam, calls: list[Call]) -> Iterator[Edit]:
    for call in calls:
        call_seq = None if call.call_row is None else exam.seqs[call.call_row]
        build = partial(interrupted_result, exam.version, call.place, call.id, call_seq)
        yield Insert(call.closed_at or 0, build, call.message_row)


def dangling_calls(exam: Exam) -> Iterator[Issue]:
    for row, calls in by_message(_unanswered(exam)).items():
        subject = plural(len(calls), "call")
        cure = f"Marked {subject} as interrupted."
        if started := sum(call.call_row is not None for call in calls):
            who = f"{started} of them" if started < len(calls) else "It" if started == 1 else "They"
            cure += f" {who} may have run: check the effects."
        turn = exam.turns.at(row)
        crashed = turn is not None and SCHEDULER_CRASH in str(dig(turn.error, "message"))
        yield Issue(
            "dangling-call",
            row,
            f"{plural(len(calls), 'tool call')} never got a result",
            exam.audited | exam.if_visible(row),
            _results_for(exam, calls),
            cure,
            advice=TWO_COPIES if crashed else None,
        )


def _has_id(event: Json, prefix: str, suffix: str = "0|[1-9][0-9]{0,14}") -> bool:
    pattern = re.escape(f"{prefix}{answered_id(event)}-") + f"(?:{suffix})"
    return bool(re.fullmatch(pattern, str(message_of(event).get("id"))))


def _is_forked(exam: Exam, event: Json) -> bool:
    return exam.version == NEWEST and str(message_of(event).get("id")).startswith(FORKED_ID)


def _is_exact(exam: Exam, row: int) -> bool:
    event = exam.current_event(row)
    body, error = body_of(event), event["data"].get("error")
    coded = all(dig(error, key) == value for key, value in NOT_STARTED.items())
    texts = [dig(block, "text") if dig(block, "type") == "text" else None for block in body["content"]]
    if not coded or body.get("isError") is not True or "sourceEventSeqs" in event or len(texts) != 1:
        return False
    if _is_forked(exam, event):
        return isinstance(texts[0], str) and _has_id(event, FORKED_ID, str(exam.seqs[row]))
    return texts == [NOT_STARTED_TEXT] and _has_id(event, INTERRUPTED_ID)


def _canonical(exam: Exam, call: Call, row: int) -> Iterator[Edit]:
    draft = Draft(exam)
    draft[row].pop("sourceEventSeqs", None)
    for version in exam.versions_of(row):
        data = interrupted_result(exam.version, call.place, call.id, None, exam.seqs[row])["data"]
        content = body_of(draft[version])["content"]
        draft[version]["data"] = data
        if version != row:
            body_of(draft[version])["content"] = content
    yield from draft.edits()


def _with_call_row(exam: Exam, call: Call, row: int) -> Iterator[Edit]:
    block = Reply(exam, call.message_row).block_of(call)
    data = {**call.place, "callId": call.id, "name": block["name"], "arguments": block["arguments"]}
    yield Insert(row, {"type": "tool/call", "data": data})


def _uncoded(exam: Exam, row: int) -> Iterator[Edit]:
    draft = Draft(exam)
    for version in exam.versions_of(row):
        del draft[version]["data"]["error"]
    yield from draft.edits()


def inexact_repairs(exam: Exam) -> Iterator[Issue]:
    coded = set(exam.calls.coded_not_started)
    for call in exam.calls.all:
        row = call.result_row
        if row is None or (call.call_row is not None and row not in coded):
            continue
        if call.call_row is not None:
            event = exam.current_event(row)
            wrong_id = exam.version < 3 and not _has_id(event, INTERRUPTED_ID)
            if wrong_id or (_is_forked(exam, event) and not _is_exact(exam, row)):
                detail, cure = "a call that started is answered as not started", "Took the wrong code off the result."
                yield Issue("inexact-repair", row, detail, exam.audited, _uncoded(exam, row), cure)
        elif not _is_exact(exam, row):
            detail = "a call that never started has a result that is not in dsh's own words"
            if row in coded:
                edits, cure = _canonical(exam, call, row), "Put dsh's own result in its place."
            else:
                edits, cure = _with_call_row(exam, call, row), "Kept the result, and recorded the call as started."
            yield Issue("inexact-repair", row, detail, exam.audited, edits, cure)


def _gathered(exam: Exam, calls: list[Call], before: int) -> Iterator[Edit]:
    rows = (row for call in calls for row in (call.call_row, call.result_row) if row is not None and row > before)
    return (Move(row, before, calls[0].message_row) for row in sorted(rows))


def separated_results(exam: Exam) -> Iterator[Issue]:
    """Providers want a reply's results directly after it. From 0.2, dsh itself moves them past a user message."""
    between = (
        ("assistant/message",) if exam.version == NEWEST else ("assistant/message", "user/message", "system/message")
    )
    for row, calls in exam.calls_by_message.items():
        last = max(call.result_row or 0 for call in calls)
        for other in range(row + 1, last) if row in exam.visible else ():
            if exam.kinds[other] in between and other in exam.visible and other not in exam.surface.replacing:
                detail, cure = "a message stands between a tool call and its result", "Moved the result before it."
                yield Issue("misplaced-result", other, detail, NO_SEND, _gathered(exam, calls, other), cure)
                break
