import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from sessiondoctor._codec.jsjson import SURROGATE
from sessiondoctor._codec.values import MALFORMED, Json, objects
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats import streams
from sessiondoctor._formats.messages import messages_in
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import invalid_arguments
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Draft, Reply
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural

# Inside `arguments` a half can also be spelled as an escape, which dsh decodes before it sends the call.
_ESCAPE = re.compile(
    r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<half>\\ud[89a-f][0-9a-f]{2})|\\.", re.IGNORECASE | re.DOTALL
)


def _mend_block(block: Json) -> int:
    """Returns how many halves it replaced."""
    halves = 0
    for key in ("text", "arguments", "name"):
        if isinstance(block.get(key), str):
            block[key], raw = SURROGATE.subn("\ufffd", block[key])
            halves += raw
    if isinstance(block.get("arguments"), str):
        halves += len([match for match in _ESCAPE.finditer(block["arguments"]) if match["half"]])
        block["arguments"] = _ESCAPE.sub(lambda match: "\\ufffd" if match["half"] else match[0], block["arguments"])
    nested = [*objects(block.get("content")), *objects([block.get("attachment")])]
    return halves + sum(map(_mend_block, nested))


def _mend_deltas(part: streams.Part) -> None:
    """A pair that the stream cut in two is whole once the deltas are joined, and must stay."""
    try:
        pieces = part.pieces
        text = "".join(pieces)
    except MALFORMED:
        return  # the reply is parted from a stream that no longer agrees with it
    characters = iter(re.sub("([\ud800-\udbff][\udc00-\udfff])|[\ud800-\udfff]", lambda m: m[1] or "\ufffd", text))
    part.set_pieces("".join(next(characters) for _ in piece) for piece in pieces)


def _without_halves(exam: Exam, row: int) -> list[Edit]:
    draft = Reply(exam, row) if exam.kinds[row] == "assistant/message" else Draft(exam)
    for message in messages_in(draft[row]):
        _mend_block(message)
    if isinstance(draft, Reply):
        for part in draft.parts:
            if isinstance(part.final, dict):
                _mend_block(part.final)
            _mend_deltas(part)
        for call in exam.calls_by_reply.get(row, ()):
            if call.call_row is not None:
                _mend_block(draft[call.call_row]["data"])
    return draft.edits()


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds half a surrogate pair in what the model sees, or in a prompt that is waiting."""
    waiting = {entry.row for queue in exam.inbox.queues.values() for entry in queue}
    candidates = exam.half_characters | {call.message_row for call in exam.calls.odd_arguments}
    for row in sorted(candidates & (exam.visible | waiting)):
        messages = messages_in(exam.log.event(row))
        is_sent_as_it_is = SURROGATE.search("".join(_strings([message.get("content") for message in messages])))
        if halves := sum(map(_mend_block, messages)):
            yield Fault(
                row,
                tr("half an emoji fails every request"),
                NO_SEND if is_sent_as_it_is else exam.impact_once_dsh_builds_requests,
                Fix.safe(
                    tr("Replaced {characters}.", characters=plural(halves, "broken character")),
                    partial(_without_halves, exam, row),
                ),
                advice=tr("If it recurs, look for a tool or plugin that shortens text by its length."),
            )


RULE = Rule(
    id="lone-surrogate",
    stage=stages.REQUEST,
    kind="safe",
    cause=(
        "Text was cut in the middle of an emoji, and providers refuse the half. If it recurs, look for a tool or "
        "plugin that shortens text by length."
    ),
    fix_help="Replaces the half with U+FFFD.",
    errors=("lone leading surrogate", "lone trailing surrogate", "unexpected end of hex escape", "no low surrogate"),
    check=check,
    after=[invalid_arguments.RULE],
)
