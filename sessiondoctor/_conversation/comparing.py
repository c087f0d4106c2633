"""The one answer to whether some logs hold all of another. It replays none: they may be broken, or in other formats."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from sessiondoctor._codec.jsjson import loads_object, well_formed
from sessiondoctor._codec.values import Json, dig
from sessiondoctor._conversation.messages import Attachment, Message, Reasoning, Role, Text, ToolCall, messages_of
from sessiondoctor._formats.builders import MINTED_ID, RESCUED_ID, digest
from sessiondoctor._formats.events import first_time, is_stand_in, needs_no_user
from sessiondoctor._formats.format import version_in
from sessiondoctor._formats.references import without_numbering
from sessiondoctor._formats.vocabulary import CHUNKS, INBOX, PERMISSIONS


class Kind(Enum):
    """What can be missing."""

    MESSAGE = auto()  # a prompt or a reply
    RESULT = auto()  # of a tool
    REPAIR_NOTE = auto()  # a message that a repair wrote, or gave its id
    TEXT = auto()  # this and the next three: of a message that is there
    REASONING = auto()
    ARGUMENTS = auto()  # or the whole call
    ATTACHMENT = auto()
    QUEUED_PROMPT = auto()
    TITLE = auto()  # the last one
    SETTING = auto()  # the last permission, plan mode or model
    ROW = auto()  # any other row that took a user or a model
    DETAIL = auto()  # any other difference in a row. Only logs of one format can be compared that closely.
    UNREADABLE_LINE = auto()


WHAT_WAS_SAID = frozenset({Kind.MESSAGE, Kind.RESULT, Kind.TEXT, Kind.REASONING, Kind.ARGUMENTS, Kind.ATTACHMENT})
ALL_BUT_WHAT_WAS_SAID = frozenset(Kind) - WHAT_WAS_SAID
ALL_BUT_MESSAGES = frozenset(Kind) - {Kind.MESSAGE}


class Loss(NamedTuple):
    kind: Kind
    row: int  # the position of the line in the other log
    message: str = ""  # a digest of the message, which is the same in every format


_ADDED_TO_A_REPEATED_ID = re.compile(r"-[0-9a-f]{8}$")  # by its repair
_TITLE = "session/title"
_SETTINGS = (*PERMISSIONS, "plan/mode", "model/selection")
_JUDGED_BY_THEIR_EFFECT = (*_SETTINGS, _TITLE, INBOX, "session/end-seed")

_Choices = dict[str, list[tuple[int | None, Any]]]  # for each type of title or setting, each time and value


def _note_choice(event: Json, choices: _Choices) -> None:
    """A title also cites rows, by seqs that differ between formats."""
    if (kind := event.get("type")) in (*_SETTINGS, _TITLE):
        value = dig(event, "data", "title") if kind == _TITLE else event.get("data")
        choices.setdefault(kind, []).append((first_time(event), value))


def _type_and_time(event: Json) -> tuple[str, int | None]:
    """An upgrade keeps both, but for these changes of name."""
    kind = str(event.get("type")).removeprefix("plugin:").replace("compact/", "compaction/")
    return kind.replace("/code-dispatch", "/ptc-dispatch"), first_time(event)


def _whole_row(event: Json) -> str:
    return json.dumps(without_numbering(event), sort_keys=True)


def _parts(message: Message) -> Iterator[tuple[Kind, object]]:
    for block in message.blocks:
        if isinstance(block, ToolCall):
            yield Kind.ARGUMENTS, (block.name, well_formed(block.arguments))
        elif isinstance(block, Attachment):
            yield Kind.ATTACHMENT, block.id
        elif block.text:
            yield Kind.REASONING if isinstance(block, Reasoning) else Kind.TEXT, well_formed(block.text)


def _has_a_lasting_id(message: Message) -> bool:
    """Early messages had none, and the upgrade makes one up from a seq. A repair may give a message a new one."""
    return bool(message.id) and not message.id.startswith(("legacy-", MINTED_ID))


def _identities(message: Message, *, is_kept: bool) -> list[object]:
    """Two messages are the same if they share one: an id, or else time and words where either has no lasting id."""
    said, has_an_id = (message.role, message.time, message.words), _has_a_lasting_id(message)
    by_words = [(said, has_an_id)] if is_kept else [(said, False), *([] if has_an_id else [(said, True)])]
    by_id = [message.id, (said, _ADDED_TO_A_REPEATED_ID.sub("", message.id))]
    return [*by_words, *(by_id if has_an_id or message.is_made_up else [])]


def _digest_of(message: Message) -> str:
    texts = [block.text for block in message.blocks if isinstance(block, Text)]
    return digest(message.time, sorted(map(well_formed, [*texts, *(call.name for call in message.calls)])))


def _conversation_in(event: Json) -> list[Message]:
    """dsh rebuilds system messages and the results that it made up, so they are compared as any other row."""
    return [] if is_stand_in(event) else [each for each in messages_of(event) if each.role is not Role.SYSTEM]


class _Holdings:
    """What some logs hold, as hashes, which take little memory."""

    def __init__(self, logs: Iterable[Iterable[bytes]], *, with_details: bool) -> None:
        self._hashes: set[int] = set()
        self._with_details = with_details
        self._versions: set[int | None] = set()
        self._choices: _Choices = {}
        for line in (line for lines in logs for line in lines):
            if (event := loads_object(line)) is None:
                self._add(line)
            elif event.get("type") == "session":
                self._versions.add(version_in(event))
            else:
                self._add_row(event)

    def _add(self, *fact: object) -> None:
        self._hashes.add(hash(fact))

    def _has(self, *fact: object) -> bool:
        return hash(fact) in self._hashes

    def _add_row(self, event: Json) -> None:
        self._add(*_type_and_time(event))
        _note_choice(event, self._choices)
        if self._with_details:
            self._add(_whole_row(event))
        for message in messages_of(event):
            place = INBOX if event["type"] == INBOX else "chat"
            parts = list(_parts(message))
            for identity in *_identities(message, is_kept=True), message.time, *(call.id for call in message.calls):
                self._add(place, identity)
                for part in parts:
                    self._add(place, identity, part)

    def _losses_of_message(self, message: Message, place: str) -> set[Kind]:
        identities = _identities(message, is_kept=False)
        if not message.words:  # a repair may move calls into another reply
            identities += [call.id for call in message.calls if call.id]
        if message.id.startswith(RESCUED_ID):  # a retold message has only the time of the one that it retells
            identities.append(message.time)
        if known := [identity for identity in identities if self._has(place, identity)]:
            known += [call.id for call in message.calls if call.id]
            return {part[0] for part in _parts(message) if not any(self._has(place, each, part) for each in known)}
        is_a_handover = message.id.startswith(RESCUED_ID) and message.source_kind not in ("user", "model")
        if message.is_made_up or is_a_handover:
            return {Kind.REPAIR_NOTE}
        return {Kind.RESULT if message.role is Role.TOOL else Kind.MESSAGE}

    def losses_of_row(self, event: Json, version: int | None) -> Iterator[tuple[Kind, str]]:
        """Each with the digest of its message. `version` is that of the row's log."""
        kind, messages = str(event.get("type")), _conversation_in(event)
        is_same_format = version is None or not self._versions or version in self._versions
        found = []
        for message in messages:
            lost = self._losses_of_message(message, "chat")
            if kind == INBOX and lost:
                lost = {Kind.QUEUED_PROMPT} if self._losses_of_message(message, INBOX) else set()
            found += [(each, _digest_of(message)) for each in Kind if each in lost]
        is_judged_otherwise = messages or kind in _JUDGED_BY_THEIR_EFFECT or (kind in CHUNKS and not is_same_format)
        if found or needs_no_user(event):
            yield from found
        elif not is_judged_otherwise and not self._has(*_type_and_time(event)):
            yield Kind.ROW, ""
        elif self._with_details and is_same_format and not self._has(_whole_row(event)):
            yield Kind.DETAIL, ""

    def has_line(self, line: bytes) -> bool:
        return self._has(line)

    def lost_choices(self, choices: _Choices) -> Iterator[str]:
        """The types whose last row is not among these logs, and whose value would no longer hold in them."""
        for kind, others in choices.items():
            own = self._choices.get(kind, [])
            is_dshs_default = kind in PERMISSIONS and len(others) == 1 and not own  # written on opening an old log
            if not (others[-1] in own or (own and own[-1][1] == others[-1][1]) or is_dshs_default):
                yield kind


def missing_from(
    kept: Iterable[Iterable[bytes]], other: Iterable[bytes], *, accepting: Collection[Kind] = ()
) -> list[Loss]:
    """What the log `other` holds and none of the `kept` logs does, in its order. Each log is given by its lines.

    A caller names the kinds of loss that it is `accepting`, and those are left out. Seqs and headers are not compared,
    nor what dsh writes by itself when it opens a session.
    """
    holdings = _Holdings(kept, with_details=Kind.DETAIL not in accepting)
    losses: list[Loss] = []
    choices: _Choices = {}
    last_rows: dict[str, int] = {}
    version = None
    for row, line in enumerate(other):
        if (event := loads_object(line)) is None:
            losses += [] if holdings.has_line(line) else [Loss(Kind.UNREADABLE_LINE, row)]
        elif event.get("type") == "session":
            version = version_in(event)
        else:
            losses += (Loss(kind, row, message) for kind, message in holdings.losses_of_row(event, version))
            _note_choice(event, choices)
            last_rows[str(event.get("type"))] = row
    for kind in holdings.lost_choices(choices):
        losses.append(Loss(Kind.TITLE if kind == _TITLE else Kind.SETTING, last_rows[kind]))
    return sorted((loss for loss in losses if loss.kind not in accepting), key=lambda loss: loss.row)
