"""Rows that are sound in an old format, but have a shape that dsh's converter refuses."""

from collections.abc import Callable, Iterator

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json
from sessiondoctor._rules.fault import NO_OPEN
from sessiondoctor._rules.views.exam import Exam

# Takes the shape out of an event, in place.
Remover = Callable[[Json], None]


def unconvertible_rows(exam: Exam) -> list[int]:
    if not exam.format.upgrade_wants_exact_rows:
        return []
    return [row for row, impact in exam.refused.items() if impact != NO_OPEN]


def rows_with_shape(exam: Exam, remove: Remover) -> Iterator[int]:
    for row in unconvertible_rows(exam):
        event = exam.current_event(row)
        before = dumps(event)
        if isinstance(event.get("data"), dict):
            remove(event)
        if dumps(event) != before:
            yield row
