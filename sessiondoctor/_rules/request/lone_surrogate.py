from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from sessiondoctor._codec.values import MALFORMED, count, dig
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats import streams
from sessiondoctor._formats.format import V4
from sessiondoctor._formats.messages import messages_in
from sessiondoctor._formats.vocabulary import DELIVERY
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import rejection_for
from sessiondoctor._rules.fault import NO_SEND, Fault, Impact
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import invalid_arguments
from sessiondoctor._rules.request._halves import join_cut_pairs, mend_escapes, mend_strings
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.accepted import sends_log_with_requests, uses_dshs_own_adapter
from sessiondoctor._rules.shared.draft import Draft, Reply
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _rows_with_halves(exam: Exam) -> list[int]:
    """Bytes that are not UTF-8 are another fault, and no cure may change a newer dsh's row."""
    rows = exam.half_characters.difference(exam.bad_lines, exam.garbled, exam.newer)
    return sorted(row for row in rows if mend_strings(exam.log.event(row)))


def _in_a_reply(exam: Exam, row: int) -> Reply:
    reply = Reply(exam, row)
    for part in reply.parts:
        join_cut_pairs(part)
    started = (reply[call.call_row]["data"] for call in exam.calls_by_reply.get(row, ()) if call.call_row is not None)
    for block in (*reply.blocks, *(part.final for part in reply.parts if isinstance(part.final, dict)), *started):
        mend_escapes(block)
        mend_strings(block)
    for at in (row, *exam.attempts.chunk_rows.get(row, ())):
        mend_strings(reply[at])
    return reply


def _without_halves(exam: Exam, with_escapes: list[int]) -> Iterator[Edit]:
    """In the whole log, since dsh may upload any row."""
    rows = {*with_escapes, *exam.shared(_rows_with_halves)}
    replies = {row for row in rows if exam.kinds[row] == "assistant/message" and row not in exam.unfollowed}
    replies |= {row for row, chunks in exam.attempts.chunk_rows.items() if not rows.isdisjoint(chunks)}
    for row in sorted(replies):
        yield from _in_a_reply(exam, row).edits()
        rows -= {row, *exam.attempts.chunk_rows.get(row, ())}
        rows -= {call.call_row for call in exam.calls_by_reply.get(row, ())}
    draft = Draft(exam)
    for row in rows:
        with suppress(*MALFORMED):  # only a failed attempt has a stream
            for part in streams.parts_of(streams.records_of_stream(draft[row]["data"]["stream"])).values():
                join_cut_pairs(part)
        mend_strings(draft[row])
    yield from draft.edits()


def _in_messages(exam: Exam) -> Iterator[tuple[int, int, Impact]]:
    """Each row that the model sees or will see, with the number of its halves."""
    waiting = {entry.row for queue in exam.inbox.queues.values() for entry in queue}
    candidates = exam.half_characters | {call.message_row for call in exam.calls.odd_arguments}
    for row in sorted(candidates & (exam.visible | waiting)):
        messages = messages_in(exam.log.event(row))
        bare, escaped = mend_strings([message.get("content") for message in messages]), sum(map(mend_escapes, messages))
        if bare or escaped:
            yield row, bare + escaped, NO_SEND if bare else exam.impact_once_dsh_builds_requests


def _uploaded_through(exam: Exam) -> int:
    markers = [exam.log.event(row).get("data") for row in exam.of_kind(DELIVERY)]
    identity = exam.log.header["id"], exam.format.number
    own = (data for data in markers if (dig(data, "sessionId"), dig(data, "sessionFormatVersion")) == identity)
    return max((count(dig(data, "throughSeq")) or 0 for data in own), default=-1)


def _in_the_upload(exam: Exam) -> Iterator[tuple[int, int, Impact]]:
    """With a request dsh 0.2 sends the rows that it has not uploaded yet, and after an upgrade that is all of them."""
    rows = exam.shared(_rows_with_halves)
    if not rows or not uses_dshs_own_adapter(exam):
        return
    if exam.format.builds_requests_itself or (sends_log_with_requests(exam) and rejection_for(exam, RULE)):
        uploaded, impact = _uploaded_through(exam), NO_SEND
        rows = [row for row in rows if exam.seqs[row] > uploaded]
    else:
        impact = Impact(upgrade_to=V4)
    yield from ((row, mend_strings(exam.log.event(row)), impact) for row in rows)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds half a surrogate pair in what the model sees, in a prompt that is waiting, or in what dsh uploads."""
    detail, found = tr("half an emoji fails every request"), list(_in_messages(exam))
    build = partial(_without_halves, exam, [row for row, _, _ in found])
    if not found:
        detail = tr("half an emoji is in a row that dsh uploads with its requests")
        found = list(_in_the_upload(exam))
    for row, halves, impact in found:
        fix = Fix.safe(tr("Replaced {characters}.", characters=plural(halves, "broken character")), build)
        advice = tr("If it recurs, look for a tool or plugin that shortens text by its length.")
        yield Fault(row, detail, impact, fix, advice=advice)


RULE: Rule = Rule(
    id="lone-surrogate",
    stage=stages.REQUEST,
    kind="safe",
    cause=(
        "Text was cut in the middle of an emoji, and providers refuse the half: in a message, or in any other row, "
        "which dsh 0.2 uploads with a request. If it recurs, look for a tool or plugin that shortens text by length."
    ),
    fix_help="Replaces each half in the log with U+FFFD.",
    errors=("lone leading surrogate", "lone trailing surrogate", "unexpected end of hex escape", "no low surrogate"),
    pattern=r"surrogate u\+d[8c]00|surrogates not allowed|(?:unpaired|lone|invalid|no high) surrogate",
    check=check,
    after=[invalid_arguments.RULE],
)
