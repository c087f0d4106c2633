"""Checks what the model still sees for content that fails every request: half characters, and unknown blocks."""

import re
from collections.abc import Iterator
from typing import Any

from sessiondoctor._codec.jsjson import SURROGATE, dumps, well_formed
from sessiondoctor._edit import Edit, Replace
from sessiondoctor._formats import streams
from sessiondoctor._formats.builders import text_block
from sessiondoctor._formats.messages import body_of, messages_in, texts_in
from sessiondoctor._formats.vocabulary import BLOCK_KINDS, NEWEST
from sessiondoctor._log import Json, dig, objects
from sessiondoctor._rules.draft import Draft, Reply
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import NO_SEND, Impact, Issue, plural

# Inside `arguments` a half can also be spelled as an escape, which dsh decodes before it sends the call.
_ESCAPE = re.compile(
    r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<half>\\ud[89a-f][0-9a-f]{2})|\\.", re.IGNORECASE | re.DOTALL
)

_CUT_BY_LENGTH = "If it recurs, look for a tool or plugin that shortens text by its length."


def _mend_block(block: Json) -> int:
    mended = 0
    for key in ("text", "arguments", "name"):
        if isinstance(block.get(key), str):
            block[key], raw = SURROGATE.subn("\ufffd", block[key])
            mended += raw
    if isinstance(block.get("arguments"), str):
        mended += sum(match["half"] is not None for match in _ESCAPE.finditer(block["arguments"]))
        block["arguments"] = _ESCAPE.sub(lambda match: "\\ufffd" if match["half"] else match[0], block["arguments"])
    nested = [*objects(block.get("content")), *objects([block.get("attachment")])]
    return mended + sum(map(_mend_block, nested))


def _mend_deltas(part: streams.Part) -> None:
    """A pair that the stream cut in two is whole once the deltas are joined, and must stay."""
    pieces = part.pieces
    marked = re.sub("([\ud800-\udbff][\udc00-\udfff])|[\ud800-\udfff]", lambda m: m[1] or "\ufffd", "".join(pieces))
    characters = iter(marked)
    part.set_pieces("".join(next(characters) for _ in piece) for piece in pieces)


def _mended(exam: Exam, row: int) -> Iterator[Edit]:
    draft = Reply(exam, row) if exam.kinds[row] == "assistant/message" else Draft(exam)
    for message in messages_in(draft[row]):
        _mend_block(message)
    if isinstance(draft, Reply):
        for part in draft.parts:
            _mend_block(part.final or {})
            _mend_deltas(part)
        for call in exam.calls_by_message.get(row, ()):
            if call.call_row is not None:
                _mend_block(draft[call.call_row]["data"])
    yield from draft.edits()


def lone_surrogates(exam: Exam) -> Iterator[Issue]:
    waiting = {row for queue in exam.inbox.queues.values() for _, row in queue}
    candidates = exam.half_characters | {call.message_row for call in exam.calls.odd_arguments}
    for row in sorted(candidates & (exam.visible | waiting)):
        event = exam.log.event(row)
        sent_as_is = SURROGATE.search("".join(_strings([message.get("content") for message in messages_in(event)])))
        if halves := sum(map(_mend_block, messages_in(event))):
            impact = NO_SEND if sent_as_is or exam.version == NEWEST else Impact(upgrade_to=NEWEST)
            cure = f"Replaced {plural(halves, 'broken character')}."
            yield Issue(
                "lone-surrogate",
                row,
                "half an emoji fails every request",
                impact,
                _mended(exam, row),
                cure,
                advice=_CUT_BY_LENGTH,
            )


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _is_sendable(block: Any, kind: str) -> bool:
    allowed = {"assistant/message": ("text", "reasoning", "tool-call"), "system/message": ("text",)}
    return kind == "developer/message" or dig(block, "type") in allowed.get(kind, BLOCK_KINDS)


def _as_text(exam: Exam, row: int) -> Iterator[Edit]:
    event = exam.log.event(row)
    body = body_of(event)
    body["content"] = [
        block
        if _is_sendable(block, event["type"])
        else text_block(well_formed("".join(texts_in([block])) or dumps(block).decode()))
        for block in body["content"]
    ]
    yield Replace(row, event)


def unsupported_content(exam: Exam) -> Iterator[Issue]:
    """Older releases leave such a block out of the request; from 0.2 it fails the request."""
    for row in sorted(exam.visible.intersection(exam.suspects) - exam.unfollowed) if exam.version >= 3 else ():
        event = exam.log.event(row)
        if not all(_is_sendable(block, event["type"]) for block in body_of(event)["content"]):
            yield Issue(
                "unsupported-content",
                row,
                "a message holds a kind of block that dsh cannot send",
                NO_SEND if exam.version == NEWEST else Impact(upgrade_to=NEWEST),
                _as_text(exam, row),
                "Turned the block into text.",
                loses="the block's kind, which its plugin may look for; what it says stays, as text",
            )
