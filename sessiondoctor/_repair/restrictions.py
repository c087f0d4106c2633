"""The rows that `import` adds to a log, so that it does nothing which its new owner has not asked for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json, dig
from sessiondoctor._edit import editor
from sessiondoctor._edit.edits import Insert
from sessiondoctor._formats.builders import inbox_cancellation
from sessiondoctor._formats.events import events_of_type, first_time
from sessiondoctor._formats.vocabulary import GOAL_CHANGE, PERMISSIONS
from sessiondoctor._log import Log
from sessiondoctor._repair.left_behind import schedules_in
from sessiondoctor._repair.state import goal_pause, permissions_of
from sessiondoctor._rules.shared.goals import goal_messages
from sessiondoctor._rules.views.exam import Exam


class Restrictions(Struct, frozen=True):
    """What a log that may be a stranger's has lost."""

    lowered_to: str | None = None  # the mode of its sandbox, if that allowed more
    is_goal_paused: bool = False
    deleted_schedules: int = 0


class Restricted(NamedTuple):
    log: Log | None  # None if nothing had to be added
    restrictions: Restrictions


def _cancellations(exam: Exam) -> Iterator[Json]:
    return (inbox_cancellation(name, len(queue)) for name, queue in exam.inbox.queues.items() if queue)


def restrict(exam: Exam, *, is_trusted: bool, is_read_only: bool = False) -> Restricted:
    """The queue is cancelled in any case."""
    rows, restrictions = list(_cancellations(exam)), Restrictions()
    if not is_trusted:
        old, pause, schedules = permissions_of(exam), goal_pause(exam), schedules_in(exam)
        safe = old.made_read_only() if is_read_only else old.made_safe()
        rows += (safe.rows() if safe != old else []) + pause
        rows += (
            {"type": "schedule/change", "data": {"version": 1, "operation": "delete", "id": each}} for each in schedules
        )
        is_lowered = safe.is_stricter_than(old) or old.may_need_a_plugin
        restrictions = Restrictions(safe.mode if is_lowered else None, bool(pause), len(schedules))
    inserts = [Insert(len(exam.kinds), row) for row in rows]
    return Restricted(editor.apply(exam, inserts) if inserts else None, restrictions)


def grants_or_starts_anything(exam: Exam, first_line: int) -> bool:
    """In the lines of its log from this one on, or in its queue."""
    rows = events_of_type(exam.log.lines[first_line:], *PERMISSIONS, GOAL_CHANGE, "schedule/change")
    has_an_early_goal = any(row >= first_line and "change" in source for row, source in goal_messages(exam).items())
    return any(rows) or has_an_early_goal or any(_cancellations(exam))


def without_restrictions(lines: Sequence[bytes]) -> Iterator[bytes]:
    """Leaves out the pause and the deletions of an earlier import. They have the time of the row before them."""
    earlier = None
    for line in lines:
        event = loads_object(line) or {}
        change = event.get("type"), dig(event, "data", "operation")
        if change not in ((GOAL_CHANGE, "pause"), ("schedule/change", "delete")) or first_time(event) != earlier:
            yield line
        earlier = event.get("time")
