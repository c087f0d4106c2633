"""Diagnoses that the log cannot prove, or cannot show to be over. They are notes, and a cure runs only by name."""

from collections.abc import Iterator

from sessiondoctor._codec.jsjson import well_formed
from sessiondoctor._edit import Edit, Insert, Replace, SetHeader
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import blocks_of, body_of, message_of
from sessiondoctor._formats.vocabulary import NEWEST
from sessiondoctor._limits import MIB
from sessiondoctor._log import dig
from sessiondoctor._replay.turns import Turn
from sessiondoctor._rules.catalogue import rules_for_error
from sessiondoctor._rules.draft import Draft
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.failures import Failures, is_dealt_with, last_failures, marked
from sessiondoctor._rules.issue import Issue, plural

# dsh 0.2.1 uploads at most this much with one request; the releases before it try to send everything.
UPLOAD_BYTES = 8 * MIB
UPLOAD_ADVICE = "If requests fail with 413 or `transport failed`, disable the plugin session-log-deepseek."
_TOO_LONG = r"CONTEXT_WINDOW|context (length|window)|maximum context|too long|Invalid string length|\b413\b"
_CURED_IN_THE_LOG = {"dangling-call", "duplicate-call-id", "empty-call-id", "empty-call-name", "invalid-arguments",
                     "lone-surrogate", "orphan-result", "bad-replacement", "unsupported-content"}  # fmt: skip
_REPAIR_TRACES = (builders.INTERRUPTED_ID.encode(), b"raw_arguments")


def _rewind_advice(failures: Failures) -> str:
    if failures.last_good is None:
        return "No turn of this session has completed; start a new one."
    return f"The last good turn is {failures.last_good}; `doctor rewind` makes a new session from there."


def _explained_by_repair(exam: Exam, failures: Failures) -> bool:
    if is_dealt_with(exam, failures) or _CURED_IN_THE_LOG.intersection(rules_for_error(failures.message)):
        return True
    turn = exam.turns.at(failures.last_reply)
    unsent = [row for row in exam.surface.nodes if row >= failures.last_reply]
    by_dsh = turn is not None and turn.ending == "interrupted"
    return not by_dsh and any(trace in exam.log.lines[row] for row in unsent for trace in _REPAIR_TRACES)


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
    if (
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


def _closing_replies(exam: Exam, turns: list[Turn]) -> Iterator[Edit]:
    for turn in turns:
        end, place = turn.end_row or 0, {"turn": turn.number, "step": turn.steps + 1}
        message_id = builders.minted_id(place, exam.log.event(end)["time"])
        content = [builders.text_block("[The turn ended here, before a reply to these tool results.]")]
        yield Insert(end, {"type": "step/start", "data": place})
        yield Insert(end, builders.reply(exam.version, place, message_id, exam.ledger.route, content))
        yield Insert(end, {"type": "step/end", "data": place})


def turns_ending_on_results(exam: Exam) -> Iterator[Issue]:
    last_message: dict[int, int] = {}
    for row in exam.surface.nodes if any(turn.ending != "completed" for turn in exam.turns.all) else ():
        while exam.kinds[row] == "tool/result" and row in exam.surface.spans:
            row = exam.surface.spans[row][0]
        if (turn := exam.turns.at(row)) and row < (turn.end_row or 0):
            last_message[turn.start_row] = row
    turns = [
        turn
        for turn in exam.turns.all
        if turn.start_row in last_message and exam.kinds[last_message[turn.start_row]] == "tool/result"
    ]
    if turns:
        others = f", as did {plural(len(turns) - 1, 'later one')}" if turns[1:] else ""
        yield Issue(
            "turn-ends-on-tool-result",
            turns[0].end_row,
            f"the turn ended on a tool result{others}",
            None,
            _closing_replies(exam, turns) if exam.ledger.route else None,
            f"Closed {plural(len(turns), 'turn')} with a short reply.",
            advice="That is healthy. Cure it only if your gateway rejects later requests.",
        )


def _renamed_preset(exam: Exam, rows: list[int]) -> Iterator[Edit]:
    if exam.log.header.get("agentPreset") == "code":
        yield SetHeader(exam.log.header | {"agentPreset": "ptc"})
    for row in rows:
        yield Replace(row, exam.log.event(row) | {"data": {"agentPreset": "ptc"}})


def retired_preset(exam: Exam) -> Iterator[Issue]:
    """The upgrade to v3 renames `code`. Whether any other preset exists depends on the installation."""
    selected = exam.of_kind("agent-preset/selected") if exam.version >= 3 else []
    rows = [row for row in selected if dig(exam.log.event(row), "data", "agentPreset") == "code"]
    in_use = selected[-1] in rows if selected else exam.log.header.get("agentPreset") == "code"
    if in_use and exam.version >= 3:
        detail = "the session uses the preset `code`, which dsh now calls `ptc`"
        yield Issue("missing-preset", None, detail, None, _renamed_preset(exam, rows), "Switched it to `ptc`.", line=1)
