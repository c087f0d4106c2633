import re
from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._edit.edits import Edit, Insert
from sessiondoctor._formats.builders import FORKED_ID, INTERRUPTED_ID, NOT_STARTED, NOT_STARTED_TEXT, interrupted_result
from sessiondoctor._formats.events import is_stand_in
from sessiondoctor._formats.messages import answered_id, body_of, message_of
from sessiondoctor._language import tr
from sessiondoctor._replay.calls import Call
from sessiondoctor._rules import stages
from sessiondoctor._rules.calls import dangling_call
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Draft, Reply
from sessiondoctor._rules.views.exam import Exam


def _has_id(event: Json, prefix: str, suffix: str = "0|[1-9][0-9]{0,14}") -> bool:
    pattern = re.escape(f"{prefix}{answered_id(event)}-") + f"(?:{suffix})"
    return bool(re.fullmatch(pattern, str(message_of(event).get("id"))))


def _is_forked(exam: Exam, event: Json) -> bool:
    return exam.format.has_fork_results and str(message_of(event).get("id")).startswith(FORKED_ID)


def _is_exact(exam: Exam, row: int) -> bool:
    event = exam.current_event(row)
    body, error = body_of(event), event["data"].get("error")
    is_coded = all(dig(error, key) == value for key, value in NOT_STARTED.items())
    texts = [dig(block, "text") if dig(block, "type") == "text" else None for block in body["content"]]
    if not is_coded or body.get("isError") is not True or "sourceEventSeqs" in event or len(texts) != 1:
        return False
    if _is_forked(exam, event):
        return isinstance(texts[0], str) and _has_id(event, FORKED_ID, str(exam.seqs[row]))
    return texts == [NOT_STARTED_TEXT] and _has_id(event, INTERRUPTED_ID)


def _canonical(exam: Exam, call: Call, row: int) -> list[Edit]:
    draft = Draft(exam)
    draft[row].pop("sourceEventSeqs", None)
    for version in exam.versions_of(row):
        content = body_of(draft[version])["content"]
        draft[version]["data"] = interrupted_result(exam.format, call.turn_and_step, call.id, None, exam.seqs[row])[
            "data"
        ]
        if version != row:
            body_of(draft[version])["content"] = content
    return draft.edits()


def _with_call_row(exam: Exam, call: Call, row: int) -> list[Edit]:
    block = Reply(exam, call.message_row).block_of(call)
    data = {**call.turn_and_step, "callId": call.id, "name": block["name"], "arguments": block["arguments"]}
    return [Insert(row, {"type": "tool/call", "data": data})]


def _uncoded(exam: Exam, row: int) -> list[Edit]:
    draft = Draft(exam)
    for version in exam.versions_of(row):
        draft[version]["data"].pop("error", None)
    return draft.edits()


def check(exam: Exam) -> Iterator[Fault]:
    """Finds results of calls that never started which are not exactly dsh's, and dsh's on calls that did start."""
    coded = set(exam.calls.coded_not_started)
    for call in exam.calls.all:
        row = call.result_row
        if row is None:
            continue
        if call.call_row is None and not _is_exact(exam, row):
            if row in coded and is_stand_in(exam.current_event(row)):
                fix = Fix.safe(tr("Put dsh's own result in its place."), partial(_canonical, exam, call, row))
            else:  # dsh lets a call that started have any result, so this keeps the words
                summary = tr("Kept the result, and recorded the call as started.")
                fix = Fix.safe(summary, partial(_with_call_row, exam, call, row))
            yield Fault(
                row,
                tr("a call that never started has a result that is not exactly dsh's own"),
                exam.impact_once_checked,
                fix,
            )
        elif call.call_row is not None and row in coded:
            event = exam.current_event(row)
            has_wrong_id = exam.format.upgrade_wants_exact_rows and not _has_id(event, INTERRUPTED_ID)
            if has_wrong_id or (_is_forked(exam, event) and not _is_exact(exam, row)):
                fix = Fix.safe(tr("Took the wrong code off the result."), partial(_uncoded, exam, row))
                yield Fault(
                    row,
                    tr("a call that started has a result which says that it did not start"),
                    exam.impact_once_checked,
                    fix,
                )


RULE = Rule(
    id="inexact-repair",
    stage=stages.CALLS,
    kind="safe",
    cause="A call that never started has a result in other words than dsh's. It works until the upgrade.",
    fix_help=(
        "Keeps the result, and records the call as started. If the words are dsh's and only the id or the citation "
        "is wrong, corrects those."
    ),
    errors=(
        "is not the exact TOOL_NOT_STARTED repair",
        "canonical historical message id",
        "invalid V4 not-started fork result",
    ),
    check=check,
    after=[dangling_call.RULE],
)
