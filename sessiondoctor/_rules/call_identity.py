"""Checks each call's id, name and arguments. A cure changes every copy of the call at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from sessiondoctor._codec import jsjson
from sessiondoctor._edit import Edit
from sessiondoctor._formats.builders import digest
from sessiondoctor._formats.vocabulary import DISPATCHES, NEWEST
from sessiondoctor._log import dig
from sessiondoctor._replay.calls import Call
from sessiondoctor._rules.draft import Draft, Reply
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import HARMLESS, NO_SEND, Issue, plural


def by_message(calls: Iterable[Call]) -> dict[int, list[Call]]:
    grouped: dict[int, list[Call]] = defaultdict(list)
    for call in calls:
        grouped[call.message_row].append(call)
    return grouped


def _new_id(exam: Exam, call: Call) -> str:
    """The same in a fork as in its parent, and short enough for every provider."""
    return "call_" + digest(exam.log.event(call.message_row).get("time"), call.turn, call.step, call.nth, call.id)


def _with_new_ids(exam: Exam, row: int, calls: list[Call]) -> Iterator[Edit]:
    reply = Reply(exam, row)
    for call in calls:
        new_id = (None if call.id else reply.first_streamed(call, "id")) or _new_id(exam, call)
        reply.set_member(call, "id", new_id)
        ran = range(call.call_row, call.result_row) if call.call_row and call.result_row else ()
        shared = sum(other.id == call.id for other in exam.calls_by_message[row]) > 1
        for inner in () if shared else ran:
            if exam.kinds[inner] in (*DISPATCHES, "approval/asked"):
                data = reply[inner]["data"]
                data.update(
                    {key: new_id for key in ("callId", "rootCallId", "parentCallId") if data.get(key) == call.id}
                )
    yield from reply.edits()


def _with_names(exam: Exam, row: int, calls: list[Call]) -> Iterator[Edit]:
    reply = Reply(exam, row)
    for call in calls:
        reply.set_member(call, "name", reply.first_streamed(call, "name") or "unknown_tool")
    yield from reply.edits()


def _run_identified(exam: Exam, row: int) -> Iterator[Edit]:
    """A packed row of deltas takes the id of its call, or a new one if its attempt never became a reply."""
    draft = Draft(exam)
    data = draft[row]["data"]
    if data.get("name") == "":
        del data["name"]
    if not data["id"]:
        data["id"] = "call_" + digest(data["turn"], data["step"], data["index"])
        for message_row, (first, last) in exam.attempts.chunk_rows.items():
            if first <= row <= last:
                ends = (dig(exam.log.event(at), "data", "chunk") for at in range(first, message_row))
                ids = [dig(end, "block", "id") for end in ends if dig(end, "index") == data["index"]]
                data["id"] = next(filter(None, ids), data["id"])
    yield from draft.edits()


def empty_ids(exam: Exam) -> Iterator[Issue]:
    affected = by_message(call for call in exam.calls.all if call.id == "")
    for row, calls in affected.items():
        impact = exam.audited | exam.if_visible(row)
        for call in calls:
            impact |= exam.refused.get(call.result_row or -1, HARMLESS)
        subject = plural(len(calls), "tool call")
        edits = _with_new_ids(exam, row, calls)
        yield Issue("empty-call-id", row, f"{subject} came without an id", impact, edits, f"Gave {subject} an id.")
    for row, event in () if affected else exam.refused_events("tool-call-chunks"):
        if "" in (dig(event, "data", "id"), dig(event, "data", "name")):
            detail, cure = "part of a streamed call has an empty id or name", "Completed it."
            yield Issue("empty-call-id", row, detail, exam.refused[row], _run_identified(exam, row), cure)


def empty_names(exam: Exam) -> Iterator[Issue]:
    for row, calls in by_message(call for call in exam.calls.all if call.name == "").items():
        impact = (NO_SEND if row in exam.visible else HARMLESS) | exam.refused.get(row, HARMLESS)
        subject = plural(len(calls), "tool call")
        edits = _with_names(exam, row, calls)
        yield Issue("empty-call-name", row, f"{subject} came without a name", impact, edits, f"Named {subject}.")


def repeated_ids(exam: Exam) -> Iterator[Issue]:
    for row, calls in by_message(exam.calls.repeated).items():
        subject = plural(len(calls), "tool call")
        impact, edits = exam.audited | exam.if_visible(row), _with_new_ids(exam, row, calls)
        yield Issue(
            "duplicate-call-id", row, f"{subject} took another's id", impact, edits, f"Gave {subject} a new id."
        )


def reused_ids(exam: Exam) -> Iterator[Issue]:
    first_use: dict[str, Call] = {}
    later = [
        call for call in exam.calls.all if first_use.setdefault(str(call.id), call).message_row != call.message_row
    ]
    if later:
        edits = (edit for row, calls in by_message(later).items() for edit in _with_new_ids(exam, row, calls))
        subject = plural(len(later), "tool call")
        detail = f"{subject} reused the id of an earlier step's call, which dsh's web chat may fail to show"
        yield Issue("reused-call-id", later[0].message_row, detail, None, edits, f"Gave {subject} a new id.")


def _is_json(arguments: object) -> bool:
    try:
        jsjson.loads(arguments if isinstance(arguments, str) else "")
    except ValueError:
        return False
    return True


def _wrapped(reply: Reply, calls: list[Call]) -> Iterator[Edit]:
    for call in calls:
        reply.set_member(call, "arguments", jsjson.dumps({"raw_arguments": reply.block_of(call)["arguments"]}).decode())
    yield from reply.edits()


def invalid_arguments(exam: Exam) -> Iterator[Issue]:
    """From 0.2, dsh sends an empty object in their place."""
    for row, calls in by_message(exam.calls.odd_arguments).items() if exam.version < NEWEST else ():
        reply = Reply(exam, row)
        broken = [call for call in calls if not _is_json(reply.block_of(call).get("arguments"))]
        if broken and row in exam.visible:
            subject = f"the arguments of {plural(len(broken), 'tool call')}"
            advice = "If it recurs, raise the model's output limit, or ask for smaller edits."
            cure = f"Wrapped {subject} in valid JSON."
            yield Issue(
                "invalid-arguments",
                row,
                f"{subject} are not JSON",
                NO_SEND,
                _wrapped(reply, broken),
                cure,
                advice=advice,
            )
