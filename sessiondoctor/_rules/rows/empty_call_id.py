from collections.abc import Iterator
from functools import partial
from typing import Any

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats.builders import digest
from sessiondoctor._language import tr
from sessiondoctor._replay.calls import by_reply
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import last_failure
from sessiondoctor._rules.fault import NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import null_usage, string_result
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.accepted import has_changed_model, is_unaccepted
from sessiondoctor._rules.shared.chat_keys import impact_if_chat_stops
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.shared.fixes import with_new_ids
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _id_from_block_end(exam: Exam, row: int, index: Any) -> Any:
    for reply, attempt in exam.attempts.chunk_rows.items():
        if row in attempt:
            chunks = (dig(exam.log.event(at), "data", "chunk") for at in range(attempt.start, reply))
            ids = (dig(chunk, "block", "id") for chunk in chunks if dig(chunk, "index") == index)
            return next(filter(None, ids), None)
    return None


def _complete_deltas(exam: Exam, row: int, event: Json) -> None:
    """A packed row of deltas takes the id of its call, or a new one if its attempt never became a reply."""
    data = event["data"]
    if data.get("name") == "":
        del data["name"]
    if not data.get("id"):
        place = [data.get(key) for key in ("turn", "step", "index")]
        data["id"] = _id_from_block_end(exam, row, data.get("index")) or "call_" + digest(*place)


def _half_empty_ids(exam: Exam) -> Iterator[Fault]:
    """dsh sends the part before the bar. A gateway that has answered since then takes an empty one."""
    for row, calls in by_reply(call for call in exam.calls.all if str(call.id).startswith("|")).items():
        if row in exam.visible and (is_unaccepted(exam, row) or (has_changed_model(exam) and last_failure(exam))):
            subject = plural(len(calls), "tool call")
            fix = Fix.safe(tr("Gave {subject} an id.", subject=subject), partial(with_new_ids, exam, row, calls))
            yield Fault(row, tr("{subject} came without an id", subject=subject), NO_SEND, fix)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds calls whose id is the empty string, in replies or in the packed rows of their streams."""
    affected = by_reply(call for call in exam.calls.all if call.id == "")
    for row, calls in affected.items():
        impact = exam.impact_once_checked | exam.impact_if_visible(row) | impact_if_chat_stops(exam, "call")
        for call in calls:
            if call.result_row in exam.refused:
                impact |= exam.refused[call.result_row]
        subject = plural(len(calls), "tool call")
        fix = Fix.safe(tr("Gave {subject} an id.", subject=subject), partial(with_new_ids, exam, row, calls))
        yield Fault(row, tr("{subject} came without an id", subject=subject), impact, fix)
    yield from _half_empty_ids(exam)
    if affected:
        return  # their cure reaches the packed rows too
    for row, event in exam.refused_events("tool-call-chunks"):
        if "" in (dig(event, "data", "id"), dig(event, "data", "name")):
            fix = Fix.safe(tr("Completed it."), partial(mended, exam, row, partial(_complete_deltas, exam, row)))
            yield Fault(row, tr("part of a streamed call has an empty id or name"), exam.refused[row], fix)


RULE = Rule(
    id="empty-call-id",
    stage=stages.ROWS,
    kind="safe",
    cause="The provider sent a call with an empty id. For the Responses API, dsh stores that as `|fc_...`.",
    fix_help="Takes the id from the call's first delta, or makes one.",
    errors=(
        "message must have tool source",
        "id and optional name must be strings",
        "id and name must not be empty",
        "tool-result wrapper matching its tool source",
    ),
    check=check,
    after=[string_result.RULE, null_usage.RULE],
)
