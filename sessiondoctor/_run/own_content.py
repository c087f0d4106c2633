"""Whether a log holds anything that a longer copy of its conversation lacks. If so, `import` must not replace it."""

from collections.abc import Iterator, Sequence
from typing import Any

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json, dig
from sessiondoctor._conversation.comparing import user_rows
from sessiondoctor._conversation.messages import Role, messages_among, messages_of
from sessiondoctor._formats.events import events_of_type, first_time, is_stand_in, needs_no_user
from sessiondoctor._formats.settings import SANDBOX_MODES, sandbox_mode
from sessiondoctor._formats.vocabulary import INBOX, PERMISSIONS
from sessiondoctor._language import tr
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._rules.views.exam import Exam

COPY_LABEL = "Imported"  # before the title of a second copy
_TITLE = "session/title"
_SETTINGS = (*PERMISSIONS, "plan/mode", "model/selection")
_JUDGED_BY_THEIR_EFFECT = (*_SETTINGS, _TITLE, INBOX, "session/end-seed")


def _choices(lines: Sequence[bytes], kind: str) -> list[tuple[int | None, Any]]:
    """A title also cites rows, by seqs that differ between formats."""
    events = events_of_type(lines, kind)
    return [
        (first_time(event), dig(event, "data", "title") if kind == _TITLE else event.get("data")) for event in events
    ]


def _has_its_own_choice(held: Sequence[bytes], longer: Sequence[bytes], kind: str) -> bool:
    """Whether its last row of this type is not in the longer log, and would no longer hold there."""
    own, others = _choices(held, kind), _choices(longer, kind)
    if not own or own[-1] in others or (others and own[-1][1] == others[-1][1]):
        return False
    if kind == _TITLE:
        return not str(own[-1][1]).startswith(f"{COPY_LABEL}: ")
    is_dshs_default = kind in PERMISSIONS and len(own) == 1 and not others  # it writes that on opening an old log
    return not is_dshs_default


def _has_its_own_queue(held: Exam, longer: Sequence[bytes]) -> bool:
    waiting = {str(prompt.id) for queue in held.inbox.queues.values() for prompt in queue}
    return bool(waiting) and not waiting <= {message.id for message in messages_among(longer, Role.USER)}


def _after_the_last_message(lines: Sequence[bytes]) -> Iterator[Json]:
    """Up to that message the two logs are one. What cures have added does not count."""
    for line in reversed(lines):
        event = loads_object(line) or {}
        if event.get("type") in _JUDGED_BY_THEIR_EFFECT or is_stand_in(event):
            continue
        messages = messages_of(event)
        if not messages:
            yield event
        elif not messages[0].is_made_up and messages[0].role is not Role.SYSTEM:
            return


def _has_its_own_rows(held: Sequence[bytes], longer: Sequence[bytes]) -> bool:
    events = (event for event in _after_the_last_message(held) if not needs_no_user(event))
    rows = {(str(event.get("type")), first_time(event)) for event in events}
    return not rows <= user_rows(longer).keys()


def own_content(held: LogPatient, longer: Sequence[bytes]) -> str | None:
    """What it holds, in words. `longer` are the rows of a log whose messages start with all of its own."""
    exam, file = held.exam, held.file
    is_damaged = file.ends_mid_line or any(damage.stretch.kind != "zeros" for damage in file.damage)
    if exam is None or is_damaged or exam.bad_lines:
        return tr("bytes that cannot be read")
    lines = exam.log.lines
    if _has_its_own_queue(exam, longer):
        return tr("a queued prompt")
    if SANDBOX_MODES.index(sandbox_mode(lines)) < SANDBOX_MODES.index(sandbox_mode(longer)):
        return tr("a stricter sandbox")
    if _has_its_own_choice(lines, longer, _TITLE):
        return tr("a title of its own")
    if any(_has_its_own_choice(lines, longer, kind) for kind in _SETTINGS):
        return tr("settings of its own")
    return tr("rows of its own") if _has_its_own_rows(lines, longer) else None
