"""Checks compactions and other replacements: what they cover, and that they never part a call from its result."""

from collections.abc import Iterator

from sessiondoctor._edit import Edit, Move, Replace, cover
from sessiondoctor._formats.messages import body_of
from sessiondoctor._formats.references import SHADOWING
from sessiondoctor._replay.calls import Call
from sessiondoctor._rules.draft import set_aside
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import FOLLOW_UPS, NO_SEND, Issue


def _covering(exam: Exam, row: int, nodes: list[int]) -> Iterator[Edit]:
    event = exam.log.event(row)
    if nodes:
        cover(event, exam.version, [exam.seqs[node] for node in nodes])
        if event["type"] == "tool/result":
            content = body_of(event)["content"]
            event["data"] = exam.log.event(nodes[0])["data"]
            body_of(event)["content"] = content
    elif event["type"] in SHADOWING:
        yield set_aside(exam, row)
        return
    else:
        event["surfaceOp"] = "append"
    yield Replace(row, event)


def bad_replacements(exam: Exam) -> Iterator[Issue]:
    for breach in exam.breaches.get("bad-replacement", ()):
        row = breach.row
        issue = Issue("bad-replacement", row, breach.detail, exam.impact_of(breach))
        if row in exam.surface.spans:
            issue.edits, issue.cure = _covering(exam, row, exam.surface.spans[row]), "Made it agree with its range."
        else:
            issue.edits, issue.cure = _covering(exam, row, exam.surface.guesses[row]), "Corrected its range."
            issue.loses, issue.unlocks = "nothing, but the new range is a guess from what the row cites", FOLLOW_UPS
        if exam.version >= 2 and exam.kinds[row] == "assistant/message":
            issue.edits = _covering(exam, row, [])  # from v2 a reply may not cite, so it cannot replace
            issue.loses = "the replacement: the model sees the old messages again, and the new one after them"
        yield issue


def _rejoined(exam: Exam, call: Call, shown: int) -> Iterator[Edit]:
    """Moving the result to where it stands makes the editor widen the replacement of its reply."""
    if shown == call.result_row:
        yield Move(shown, shown, call.message_row)


def parted_pairs(exam: Exam) -> Iterator[Issue]:
    for call in exam.calls.all if exam.surface.replacing else ():
        if call.result_row is None:
            continue
        *_, shown = exam.versions_of(call.result_row)
        if shown in exam.visible and call.message_row not in exam.visible:
            detail, cure = "a replacement hides a tool call but not its result", "Extended it over the result."
            yield Issue("bad-replacement", shown, detail, NO_SEND, _rejoined(exam, call, shown), cure)
        elif call.message_row in exam.visible and shown not in exam.visible:
            detail = "a replacement hides a tool result but not its call"
            issue = Issue("bad-replacement", call.message_row, detail, NO_SEND, _also_hidden(exam, call, shown))
            issue.cure, issue.loses = (
                "Extended it over the call.",
                "the reply that made the call, from the model's view",
            )
            yield issue


def _also_hidden(exam: Exam, call: Call, shown: int) -> Iterator[Edit]:
    siblings = (other.result_row for other in exam.calls_by_message[call.message_row])
    still_shown = [row for result in siblings for row in exam.versions_of(result) if row in exam.visible]
    for row, nodes in exam.surface.spans.items():
        if shown in nodes and exam.kinds[row] != "tool/result":
            yield from _covering(exam, row, [call.message_row, *(at for at in still_shown if at < nodes[0]), *nodes])
