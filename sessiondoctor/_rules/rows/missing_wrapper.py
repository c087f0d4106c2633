from collections.abc import Iterator
from functools import partial
from typing import Any

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._edit.edits import Edit, Replace
from sessiondoctor._formats import builders
from sessiondoctor._formats.vocabulary import INBOX
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HARMLESS, NO_OPEN, NO_SEND, Fault, Impact, or_else
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam


def _wrapped_title(data: Any) -> Any:
    title = string(data) or string(dig(data, "title"))
    if not title or (isinstance(dig(data, "messageSeqs"), list) and isinstance(dig(data, "source"), dict)):
        return data
    return (data if isinstance(data, dict) else {}) | builders.title(title)["data"]


def _wrapped_block(block: Any) -> Any:
    if dig(block, "type") == "text" and not isinstance(block.get("text"), str):
        return block | {"text": "" if block.get("text") is None else dumps(block["text"]).decode()}
    return block if isinstance(dig(block, "type"), str) else builders.as_text_block(block)


def _wrapped_message(exam: Exam, row: int, nth: int, queued: Any) -> Any:
    """Nothing shows that the user wrote it, so without a source it becomes a note."""
    if queued is None:
        return None
    if not isinstance(queued, dict):
        queued = {"content": queued}
    elif "content" not in queued and isinstance(queued.get("text"), str):
        others = {key: value for key, value in queued.items() if key not in ("type", "text")}
        queued = others | {"content": queued["text"]}
    content = queued.get("content")
    given = content if isinstance(content, list) else [content]
    blocks = [_wrapped_block(block) for block in given if block is not None]
    if blocks == content and "role" in queued:
        return queued
    filled_in = {
        "id": builders.minted_id(exam.log.header["id"], row, nth),
        "role": "user",
        "source": builders.plugin_source(exam.format, "sessiondoctor"),
    }
    return filled_in | queued | {"content": blocks}


def _wrapped_splice(exam: Exam, row: int, data: Any) -> Any:
    inserted = dig(data, "inserted")
    if not isinstance(inserted, list | str | dict):
        return data
    queued = inserted if isinstance(inserted, list) else [inserted]
    return data | {"inserted": [_wrapped_message(exam, row, nth, each) for nth, each in enumerate(queued)]}


def _with_data(exam: Exam, row: int, data: Json) -> list[Edit]:
    return [Replace(row, exam.log.event(row) | {"data": data})]


def _impact(exam: Exam, row: int) -> Impact:
    if row in exam.inbox.misfits and exam.seqs[row] >= exam.seed_length:
        return NO_OPEN
    is_waiting = any(waiting.row == row for queue in exam.inbox.queues.values() for waiting in queue)
    return or_else(exam.refused.get(row, HARMLESS), NO_SEND if is_waiting else HARMLESS)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds titles and queued messages that are bare text, or lack the members around it."""
    for row in exam.suspects:
        if exam.kinds[row] not in ("session/title", INBOX):
            continue
        data = exam.log.event(row).get("data")
        if exam.kinds[row] == INBOX:
            wrapped, detail = _wrapped_splice(exam, row, data), tr("a text in the queue is not wrapped as a message")
        else:
            wrapped, detail = _wrapped_title(data), tr("a title lacks the members that dsh keeps with one")
        if wrapped != data:
            fix = Fix.safe(tr("Wrapped the text as dsh does."), partial(_with_data, exam, row, wrapped))
            yield Fault(row, detail, _impact(exam, row), fix)


RULE = Rule(
    id="missing-wrapper",
    stage=stages.ROWS,
    kind="safe",
    cause="A plugin or a script wrote a title, or a message for the queue, as bare text.",
    fix_help="Wraps it as dsh does. A queued text that names no source becomes a note, never a prompt of yours.",
    check=check,
)
