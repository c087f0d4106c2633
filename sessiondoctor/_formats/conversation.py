"""Compares what two logs say, without replaying either: they may be in different formats, or broken."""

from collections import Counter
from collections.abc import Iterable, Iterator

from sessiondoctor._codec.jsjson import loads_object, well_formed
from sessiondoctor._codec.values import Json, dig, objects, string
from sessiondoctor._formats.builders import MINTED_ID, digest
from sessiondoctor._formats.events import first_time, is_stand_in, needs_no_user
from sessiondoctor._formats.messages import blocks_of, messages_in, texts_in
from sessiondoctor._formats.vocabulary import MESSAGES


def lines_of_type(lines: Iterable[bytes], *kinds: str) -> Iterator[tuple[bytes, Json]]:
    needles = [f'"{kind}"'.encode() for kind in kinds]
    for line in lines:
        # dsh writes the type first; only a row that someone else wrote needs searching whole.
        start = line[:40] if line.startswith(b'{"type":') else line
        if any(needle in start for needle in needles) and (event := loads_object(line)) and event.get("type") in kinds:
            yield line, event


def events_of_type(lines: Iterable[bytes], *kinds: str) -> Iterator[Json]:
    return (event for _, event in lines_of_type(lines, *kinds))


def title_in(lines: Iterable[bytes]) -> str | None:
    title = None
    for event in events_of_type(lines, "session/title"):
        title = string(dig(event, "data", "title")) or title
    return title


def prompts_and_replies(lines: Iterable[bytes]) -> Iterator[Json]:
    events = events_of_type(lines, "user/message", "steering/message", "assistant/message")
    return (message for event in events for message in messages_in(event))


def conversation_in(lines: Iterable[bytes]) -> list[Json]:
    return list(prompts_and_replies(lines))


def _text(message: Json) -> str:
    return well_formed("\n".join(texts_in(message.get("content"))))


def _call_ids(message: Json) -> set[str]:
    return {str(block.get("id")) for block in objects(message.get("content")) if block.get("type") == "tool-call"}


def absent_from(logs: Iterable[Iterable[bytes]], wanted: Iterable[Json], *, ids_may_differ: bool = False) -> list[Json]:
    """Messages are told by their id. Early ones had none, or one that the upgrade made up, and are told by text."""
    ids: set[str] = set()
    texts: set[str] = set()
    for lines in logs:
        for event in events_of_type(lines, *MESSAGES, "steering/message"):
            for message in messages_in(event):
                ids |= {str(message.get("id")), *_call_ids(message)}
                texts.add(_text(message))

    def is_there(message: Json) -> bool:
        own_id, text, calls = str(message.get("id") or ""), _text(message), _call_ids(message)
        if own_id in ids or (calls and not text and calls <= ids):  # a cure may move calls into another reply
            return True
        return (ids_may_differ or not own_id or own_id.startswith("legacy-")) and text in texts

    return [message for message in wanted if not is_there(message)]


def user_rows(lines: Iterable[bytes]) -> Counter[tuple[str, int | None]]:
    """The type and time of each row that took a user or a model. An upgrade keeps both."""
    events = (event for event in map(loads_object, lines) if dig(event, "type") != "session")
    return Counter((str(dig(event, "type")), first_time(event or {})) for event in events if not needs_no_user(event))


def message_digests(lines: Iterable[bytes]) -> list[str]:
    """A digest for each thing that was said, in order. It is the same in every format, and after a repair."""
    course = []
    for event in events_of_type(lines, "user/message", "steering/message", "assistant/message", "tool/result"):
        for message in messages_in(event):
            if not str(message.get("id")).startswith(MINTED_ID) and not is_stand_in(event):
                blocks = (block for block in blocks_of(event) if block.get("type") in ("text", "tool-call"))
                said = sorted(well_formed(str(block.get("text") or block.get("name"))) for block in blocks)
                course.append(digest(first_time(event), said))
    return course
