"""Diagnoses why the last turns failed. The log cannot prove these, or show them to be over, so they are notes."""

import re
from collections.abc import Iterator

from sessiondoctor._codec.jsjson import well_formed
from sessiondoctor._edit import Edit, Replace
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import blocks_of, body_of, message_of
from sessiondoctor._formats.vocabulary import NEWEST
from sessiondoctor._limits import MIB
from sessiondoctor._log import dig
from sessiondoctor._rules.catalogue import rules_for_error
from sessiondoctor._rules.draft import Draft
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.failures import Failures, is_dealt_with, last_failures, marked
from sessiondoctor._rules.issue import Issue, plural
from sessiondoctor._rules.pairing import SCHEDULER_CRASH, TWO_COPIES

# dsh 0.2.1 uploads at most this much with one request; the releases before it try to send everything.
UPLOAD_BYTES = 8 * MIB
UPLOAD_ADVICE = "If requests fail with 413 or `transport failed`, disable the plugin session-log-deepseek."
_TOO_LONG = r"CONTEXT_WINDOW|context (length|window)|maximum context|too long|Invalid string length|\b413\b"
# What each cure leaves in the rows that it mends.
_TRACES = {
    "dangling-call": re.compile(builders.INTERRUPTED_ID.encode()),
    "invalid-arguments": re.compile(b"raw_arguments"),
    "lone-surrogate": re.compile("\ufffd".encode() + rb"|\\ufffd"),
    "duplicate-call-id": re.compile(rb'"call_[0-9a-f]{24}"'),
}
_CURED_WITHOUT_TRACE = {"misplaced-result", "orphan-result", "empty-call-id", "empty-call-name", "unsupported-content"}


def _rewind_advice(failures: Failures) -> str:
    if failures.last_good is None:
        return "No turn of this session has completed; start a new one."
    return f"The last good turn is {failures.last_good}; `doctor rewind` makes a new session from there."


def _explained_by_repair(exam: Exam, failures: Failures) -> bool:
    named = set(rules_for_error(failures.message))
    if is_dealt_with(exam, failures) or named & _CURED_WITHOUT_TRACE:
        return True
    if any(_TRACES[rule].search(exam.log.lines[row]) for rule in named & _TRACES.keys() for row in exam.surface.nodes):
        return True
    # Whatever the provider's words, mended calls that it has not been sent yet are the likely cause.
    turn = exam.turns.at(failures.last_reply)
    closed_by_dsh = turn is not None and turn.ending == "interrupted"
    unsent = [exam.log.lines[row] for row in exam.surface.nodes if row >= failures.last_reply]
    traces = (trace for rule, trace in _TRACES.items() if rule != "lone-surrogate")
    return not closed_by_dsh and any(trace.search(line) for trace in traces for line in unsent)


def _failed_results(exam: Exam, failures: Failures, results: list[int]) -> Iterator[Edit]:
    draft = Draft(exam)
    error = well_formed(failures.message[:500])
    text = f'this result was removed, as the provider rejected every request with it: "{error}". Try another way.'
    for result in results:
        *earlier, shown = exam.versions_of(result)
        for row in (*earlier, shown):
            body_of(draft[row])["isError"] = True
        body_of(draft[shown])["content"] = [builders.text_block(marked(failures.turns[-1].number, text))]
    yield from draft.edits()


def _with_text(exam: Exam, rows: list[int], turn: int) -> Iterator[Edit]:
    for row in rows:
        event = exam.log.event(row)
        message = message_of(event)
        message["content"].append(builders.text_block(marked(turn, "this reply ended before it said anything.")))
        if isinstance(states := dig(message, "source", "replayState", "blocks"), list):
            states.append({"type": "text"})
        builders.detach_stream(event, exam.version)
        yield Replace(row, event)


def _only_thinks(exam: Exam, row: int) -> bool:
    if exam.kinds[row] != "assistant/message" or row in exam.calls_by_message:
        return False
    blocks = blocks_of(exam.log.event(row))
    return bool(blocks) and all(block.get("type") == "reasoning" or block.get("text") == "" for block in blocks)


def _repeated(exam: Exam, failures: Failures) -> Issue:
    first, last = failures.turns[0], failures.turns[-1]
    detail = f"turns {first.number} to {last.number} failed with the same error"
    issue = Issue("repeated-provider-error", first.end_row, detail, None, quote=failures.message)
    if failures.is_external:
        issue.advice = "That is a matter of the key, quota, rate or network. The log is not at fault."
        return issue
    issue.advice = _rewind_advice(failures)
    calls = exam.calls_by_message.get(failures.last_reply, ()) if failures.last_reply in exam.visible else ()
    results = [call.result_row for call in calls if call.result_row is not None]
    if results:  # no request that held them has succeeded
        subject = plural(len(results), "tool result")
        issue.detail += f", beginning right after {subject}"
        issue.edits, issue.cure = _failed_results(exam, failures, results), f"Turned {subject} into a failure."
        issue.advice = issue.advice if failures.last_good else None
        issue.loses = f"the content of {subject}; the model reads the provider's error instead"
    return issue


def failing_turns(exam: Exam) -> Iterator[Issue]:
    failures = last_failures(exam)
    if failures is None:
        return
    row, last, quote = failures.turns[-1].end_row, failures.turns[-1].number, failures.message
    unsent_backlog = exam.version >= 3 and not exam.ledger.delivered
    too_large = failures.mention(r"\b413\b")
    if failures.mention(SCHEDULER_CRASH):
        yield Issue("scheduler-crash", row, "the last turn died inside dsh's tool scheduler", None, advice=TWO_COPIES)
    elif (
        unsent_backlog
        and (too_large or failures.mention("transport failed"))
        and (exam.log.size > UPLOAD_BYTES or (too_large and exam.version == NEWEST))
    ):
        detail = "requests fail, and dsh has never managed to upload this log with one"
        yield Issue("upload-deadlock", row, detail, None, advice=UPLOAD_ADVICE, quote=quote)
    elif failures.mention(_TOO_LONG):
        advice = "Try /compact or a model with a larger context, or `doctor rewind --to-turn N`."
        yield Issue("oversize-history", row, "the history is too long to send", None, advice=advice, quote=quote)
    elif not _explained_by_repair(exam, failures):
        yield from _rejections(exam, failures, row, last)


def _rejections(exam: Exam, failures: Failures, row: int | None, last: int) -> Iterator[Issue]:
    unsent = [node for node in exam.surface.nodes if node >= failures.last_reply]
    if not failures.is_external and any(_only_thinks(exam, node) for node in unsent):
        replies = [node for node in exam.surface.nodes if _only_thinks(exam, node)]
        detail = "requests fail after a reply that has neither text nor calls"
        cure = f"Added a line of text to {plural(len(replies), 'message')}."
        yield Issue("reasoning-only-reply", replies[-1], detail, None, _with_text(exam, replies, last), cure)
    elif len(failures.turns) < 2:
        return
    elif not failures.is_external and any(
        b'"tool-addition"' in exam.log.lines[node] and exam.kinds[node] == "developer/message" for node in unsent
    ):
        detail = "every request has failed since tools were added to the conversation"
        yield Issue(
            "rejected-tool-addition", row, detail, None, advice=_rewind_advice(failures), quote=failures.message
        )
    else:
        yield _repeated(exam, failures)
