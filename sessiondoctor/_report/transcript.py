"""`doctor export --format markdown`. All text from the log is fenced, so none of it can act as Markdown or HTML."""

import re
from collections.abc import Iterator
from typing import Any

from sessiondoctor._codec.jsjson import dumps, well_formed
from sessiondoctor._codec.values import MALFORMED, Json, count, dig
from sessiondoctor._commands.contents import Contents
from sessiondoctor._formats import streams
from sessiondoctor._formats.events import is_replacement
from sessiondoctor._formats.messages import answered_id, body_of, message_of, messages_in
from sessiondoctor._formats.vocabulary import CHUNKS, INBOX
from sessiondoctor._report.page import inert
from sessiondoctor._report.timeline import ending
from sessiondoctor._rules.registry import rules


def _fenced(label: str, text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    body = inert(well_formed(text).replace("\r\n", "\n"), keep="\n\t")
    return f"**{label}**\n\n{fence}text\n{body}\n{fence}\n"


def _blocks(label: str, content: Any, about: str = "") -> Iterator[str]:
    for block in content if isinstance(content, list) else [content]:
        kind = dig(block, "type")
        if kind == "tool-call":
            yield _fenced("Tool call", f"{block.get('name')} ({block.get('id')})\n{block.get('arguments')}")
        elif kind in ("image", "file"):
            yield _fenced(
                f"{label}, {kind}",
                f"{dig(block, 'attachment', 'name') or ''} {dig(block, 'attachment', 'attachmentId')}".strip(),
            )
        else:
            text = block if isinstance(block, str) else dig(block, "text")
            yield _fenced(
                "Reasoning" if kind == "reasoning" else label,
                about + (text if isinstance(text, str) else dumps(block).decode()),
            )


class _Writer:
    def __init__(self) -> None:
        self.queued: dict[str, Json] = {}
        self._streamed: list[streams.Record] = []

    def unfinished(self) -> Iterator[str]:
        """What the model had said of a reply that never became a message."""
        records, self._streamed = self._streamed, []
        try:
            parts = streams.parts_of(records).values()
            texts = [streams.Part("text", part.deltas).block(0)["text"] for part in parts]
        except MALFORMED:
            return
        yield from (_fenced("Assistant, unfinished", text) for text in texts if text)

    def sections(self, event: Json) -> Iterator[str]:
        kind, data = event.get("type"), event.get("data")
        if kind in CHUNKS:
            self._streamed.append(streams.record_of_row(event))
        elif kind == "assistant/attempt":
            self._streamed = streams.records_of_stream(event["data"]["stream"])
        if kind in ("assistant/attempt", "step/end", "llm/retry"):
            yield from self.unfinished()
        if kind == "turn/start":
            yield f"## Turn {count(dig(data, 'turn')) or '?'}\n"
        elif kind == "turn/end" and dig(data, "reason", "kind") != "completed":
            yield _fenced("The turn ended early", ending(event))
        elif kind == INBOX:
            self.queued |= {str(m.get("id")): m for m in messages_in(event) if dig(m, "source", "kind") == "user"}
        elif kind in ("user/message", "steering/message"):
            message = message_of(event)
            self.queued.pop(str(message.get("id")), None)
            role = "User" if dig(message, "source", "kind") == "user" else "Context"
            yield from _blocks(
                "Summary of earlier messages" if isinstance(event.get("surfaceOp"), dict) else role, message["content"]
            )
        elif kind == "assistant/message":
            self._streamed = []
            yield from _blocks("Assistant", message_of(event)["content"])
        elif kind == "tool/result":
            body = body_of(event)
            label = "Tool result, failed" if body.get("isError") is True else "Tool result"
            if is_replacement(event):
                label += ", rewritten"
            yield from _blocks(label, body["content"], f"({answered_id(event)})\n")


def markdown(contents: Contents) -> Iterator[str]:
    session = contents.result
    facts = {"Title": session.title, "Id": session.id, "Workspace": session.workspace}
    yield "# dsh session\n"
    if known := [f"{name}: {inert(value)}" for name, value in facts.items() if value]:
        yield _fenced("Session", "\n".join(known))
    for finding in session.problems:
        if rules()[finding.rule].means_missing_rows:
            yield f"Part of this log may be missing: {finding.detail}.\n"
    writer = _Writer()
    for number, line, event in contents.rows():
        try:
            if event is None:
                raise TypeError
            yield from writer.sections(event)
        except MALFORMED:
            yield _fenced(f"Line {number}, which is malformed", line.decode(errors="replace"))
    yield from writer.unfinished()
    for message in writer.queued.values():
        yield from _blocks("User, never delivered", message.get("content"))
