"""What was said, in one shape for every format. It needs no replay, so it works on broken logs too.

The timeline, the search, the comparisons and `rescue` all read messages here. Only the audit reads them by itself.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from sessiondoctor._codec.jsjson import dumps, well_formed
from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._formats.builders import MINTED_ID
from sessiondoctor._formats.events import events_of_type, first_time, is_stand_in
from sessiondoctor._formats.messages import body_of, messages_in, texts_in
from sessiondoctor._formats.vocabulary import INBOX
from sessiondoctor._store.attachments import digest_of


class Role(Enum):
    USER = auto()  # also what dsh and its plugins tell the model in the user's place
    MODEL = auto()
    TOOL = auto()
    SYSTEM = auto()


_ROLES = {
    "user/message": Role.USER,
    "steering/message": Role.USER,
    INBOX: Role.USER,
    "assistant/message": Role.MODEL,
    "tool/result": Role.TOOL,
    "system/message": Role.SYSTEM,
    "developer/message": Role.SYSTEM,
}


class Text(Struct, frozen=True):
    text: str


class Reasoning(Struct, frozen=True):
    text: str


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str


class Attachment(Struct, frozen=True):
    is_image: bool
    name: str
    id: str
    digest: str | None


class UnknownBlock(Struct, frozen=True):
    text: str  # the words that can be found in it
    shown: str  # its own text, or else its JSON


Block = Text | Reasoning | ToolCall | Attachment | UnknownBlock


class Message(Struct, frozen=True):
    role: Role
    id: str  # empty if it has none
    time: int | None
    blocks: list[Block]
    source: Any  # as the log has it
    has_content: bool
    is_error: bool

    @property
    def source_kind(self) -> Any:
        return dig(self.source, "kind")

    @property
    def is_made_up(self) -> bool:
        """Whether a cure wrote it, or gave it its id."""
        return self.id.startswith(MINTED_ID)

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]

    @property
    def words(self) -> str:
        """All of its text, reasoning included."""
        texts = (block.text for block in self.blocks if isinstance(block, Text | Reasoning | UnknownBlock))
        return well_formed("\n".join(filter(None, texts)))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value).decode()


def _block(raw: Any) -> Block:
    kind, text = dig(raw, "type"), dig(raw, "text")
    if kind == "tool-call":
        return ToolCall(str(raw.get("id")), str(raw.get("name")), _as_text(raw.get("arguments")))
    if kind in ("image", "file"):
        attachment = raw["attachment"] if isinstance(raw.get("attachment"), dict) else {}
        name, own_id = str(attachment.get("name") or ""), str(attachment.get("attachmentId"))
        return Attachment(kind == "image", name, own_id, digest_of(attachment))
    if kind == "text" and isinstance(text, str):
        return Text(text)
    shown = text if isinstance(text, str) else _as_text(raw)
    return Reasoning(shown) if kind == "reasoning" else UnknownBlock("\n".join(texts_in([raw])), shown)


def _blocks(content: Any) -> list[Block]:
    if isinstance(content, str):
        return [Text(content)]
    return list(map(_block, content if isinstance(content, list) else [content]))


def messages_of(event: Json) -> list[Message]:
    """A message's row holds one. A change to the queue holds the prompts that it adds."""
    if (role := _ROLES.get(str(event.get("type")))) is None:
        return []
    found = []
    for raw in messages_in(event):
        body = body_of(event) if role is Role.TOOL else raw
        blocks = _blocks(body["content"]) if "content" in body else []
        source = raw.get("source") or raw.get("provenance")
        has_content, is_error = "content" in body, body.get("isError") is True
        found.append(Message(role, str(raw.get("id") or ""), first_time(event), blocks, source, has_content, is_error))
    return found


def messages_among(lines: Iterable[bytes], *roles: Role) -> Iterator[Message]:
    """In the order of the log, without the queue's copies and the results that dsh makes up for open calls."""
    kinds = (kind for kind, role in _ROLES.items() if role in roles and kind != INBOX)
    events = (event for event in events_of_type(lines, *kinds) if not is_stand_in(event))
    return (message for event in events for message in messages_of(event))


def prompts_and_replies(lines: Iterable[bytes]) -> Iterator[Message]:
    return messages_among(lines, Role.USER, Role.MODEL)


def title_in(lines: Iterable[bytes]) -> str | None:
    title = None
    for event in events_of_type(lines, "session/title"):
        title = string(dig(event, "data", "title")) or title
    return title
