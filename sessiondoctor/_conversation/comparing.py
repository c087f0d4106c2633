"""Compares what two logs say, without replaying either: they may be in different formats, or broken."""

from collections import Counter
from collections.abc import Iterable

from sessiondoctor._codec.jsjson import loads_object, well_formed
from sessiondoctor._codec.values import dig
from sessiondoctor._conversation.messages import Message, Role, Text, messages_among
from sessiondoctor._formats.builders import RESCUED_ID, digest
from sessiondoctor._formats.events import first_time, needs_no_user


class Holdings:
    """The messages that some logs hold, in little memory."""

    def __init__(self, logs: Iterable[Iterable[bytes]] = ()) -> None:
        self._ids: set[str] = set()
        self._hashes_of_words: set[int] = set()
        self._times: set[int | None] = set()
        for lines in logs:
            self.add(lines)

    def add(self, lines: Iterable[bytes]) -> None:
        for message in messages_among(lines, *Role):
            self._ids |= {message.id, *(call.id for call in message.calls)}
            self._hashes_of_words.add(hash(message.words))
            self._times.add(message.time)

    def has(self, message: Message, *, ids_may_differ: bool = False) -> bool:
        """Messages are told by their id. Early ones had none, or one that the upgrade made up, and are told by text."""
        calls = {call.id for call in message.calls}
        if message.id and message.id in self._ids:
            return True
        if calls and not message.words and calls <= self._ids:  # a cure may move calls into another reply
            return True
        is_told_by_text = ids_may_differ or not message.id or message.id.startswith("legacy-")
        return is_told_by_text and hash(message.words) in self._hashes_of_words

    def has_the_origin_of(self, message: Message) -> bool:
        """For a message of a log that a command made. A retold one has only the time of what it retells."""
        if message.id.startswith(RESCUED_ID) and (
            message.source_kind not in ("user", "model") or message.time in self._times
        ):
            return True
        return message.is_made_up or self.has(message, ids_may_differ=True)


def absent_from(logs: Iterable[Iterable[bytes]], wanted: Iterable[Message]) -> list[Message]:
    holdings = Holdings(logs)
    return [message for message in wanted if not holdings.has(message)]


def user_rows(lines: Iterable[bytes]) -> Counter[tuple[str, int | None]]:
    """The type and time of each row that took a user or a model. An upgrade keeps both."""
    events = (event for event in map(loads_object, lines) if dig(event, "type") != "session")
    return Counter((str(dig(event, "type")), first_time(event or {})) for event in events if not needs_no_user(event))


def message_digests(lines: Iterable[bytes]) -> list[str]:
    """A digest for each thing that was said, in order. It is the same in every format, and after a repair."""
    digests = []
    for message in messages_among(lines, Role.USER, Role.MODEL, Role.TOOL):
        if not message.is_made_up:
            texts = [block.text for block in message.blocks if isinstance(block, Text)]
            said = map(well_formed, [*texts, *(call.name for call in message.calls)])
            digests.append(digest(message.time, sorted(said)))
    return digests
