"""Finds the message that an error names by its position, by laying the request out as dsh does."""

import re

from msgspec import Struct

from sessiondoctor._codec.values import dig
from sessiondoctor._language import tr, tr_later
from sessiondoctor._rules.shared.accepted import uses_dshs_own_adapter
from sessiondoctor._rules.views.exam import Exam

_POSITION = re.compile(r"\bmessages(?:\[(?P<bracketed>\d{1,9})\]|\.(?P<dotted>\d{1,9}))")
_ROLES = {"assistant/message": "assistant", "tool/result": "tool", "user/message": "user"}
_KINDS = {
    "assistant/message": tr_later("a reply"),
    "tool/result": tr_later("a tool result"),
    "system/message": tr_later("the system prompt"),
    "developer/message": tr_later("a change of tools"),
}


class _Sent(Struct, frozen=True):
    role: str
    row: int | None  # the first that went into it; None for a system prompt that is in no row


def _is_empty(exam: Exam, row: int) -> bool:
    return not dig(exam.current_event(row), "data", "message", "content") and exam.kinds[row] != "user/message"


def _as_chat(exam: Exam, rows: list[int]) -> list[_Sent]:
    """Chat Completions has a message for each row, and one more for the images of a step's results."""
    sent = [] if exam.format.has_system_messages else [_Sent("system", None)]
    with_images: int | None = None
    for row in rows:
        role = _ROLES.get(exam.kinds[row], "system")
        if with_images is not None and role != "tool":
            sent.append(_Sent("user", with_images))
            with_images = None
        if exam.kinds[row] != "developer/message":
            sent.append(_Sent(role, row))
        if role == "tool" and with_images is None and row in exam.surface.images:
            with_images = row
    return sent if with_images is None else [*sent, _Sent("user", with_images)]


def _as_messages(exam: Exam, rows: list[int], *, is_dshs_own: bool) -> list[_Sent]:
    """Messages leaves the system prompt out. dsh's own adapter joins neighbours; the other joins only results."""
    sent: list[_Sent] = []
    updates: list[_Sent] = []  # they wait for the next reply
    for row in rows:
        role = _ROLES.get(exam.kinds[row], "system")
        if role == "system":
            updates += [_Sent(role, row)] if sent and is_dshs_own else []
            continue
        if role == "assistant":
            sent, updates = sent + updates, []
        elif is_dshs_own:
            role = "user"
        if not sent or sent[-1].role != role or not (is_dshs_own or role == "tool"):
            sent.append(_Sent(role, row))
    return sent + updates


def _described(exam: Exam, row: int | None) -> str:
    if row is None:
        return tr(_KINDS["system/message"])
    if exam.kinds[row] in _KINDS:
        kind = tr(_KINDS[exam.kinds[row]])
    else:
        kind = tr("a prompt") if row in exam.surface.humans else tr("a note from dsh or a plugin")
    turn = exam.turns.at(row)
    return tr("{kind} in turn {number}", kind=kind, number=turn.number) if turn else kind


def _named_in(exam: Exam, error: str) -> tuple[int, _Sent] | None:
    if (position := _POSITION.search(error)) is None:
        return None
    rows = [row for row in exam.surface.nodes if row not in exam.unfollowed and not _is_empty(exam, row)]
    is_dshs_own = uses_dshs_own_adapter(exam)
    # Another gateway's API is not in the log, but each API has its own way to write a position.
    speaks_messages = exam.format.builds_requests_itself if is_dshs_own else position["dotted"] is not None
    sent = _as_messages(exam, rows, is_dshs_own=is_dshs_own) if speaks_messages else _as_chat(exam, rows)
    index = int(position["bracketed"] or position["dotted"])
    return (index, sent[index]) if index < len(sent) else None


def row_named_in(exam: Exam, error: str) -> int | None:
    """The first row of the message that an error names by its position."""
    named = _named_in(exam, error)
    return named[1].row if named else None


def objection_in(exam: Exam, error: str) -> str | None:
    """Such as "its message 3, a reply in turn 2". None if the error names no message that the log has."""
    named = _named_in(exam, error)
    return named and tr("its message {index}, {what}", index=named[0], what=_described(exam, named[1].row))
