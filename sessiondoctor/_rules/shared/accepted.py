"""What of a log a provider has accepted, and which provider that was."""

from bisect import bisect_left

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats import builders
from sessiondoctor._formats.route import Route
from sessiondoctor._rules.views.exam import Exam

ROUTE_ROWS = ("request/header", "model/selection", "assistant/message")
_OF_DSHS_OWN_ADAPTER = ("deepseek-official", "deepseek-account")


def route_in(event: Json) -> Route | None:
    """For one of ROUTE_ROWS."""
    data = event.get("data")
    holder = dig(data, "header", "config") or dig(data, "message", "source") or dig(data, "provenance") or data
    provider, model = dig(holder, "provider"), dig(holder, "model")
    return Route(provider, model) if isinstance(provider, str) and isinstance(model, str) else None


def is_minted(exam: Exam, row: int) -> bool:
    return str(exam.surface.ids.get(row)).startswith(builders.MINTED_ID)


def replies(exam: Exam) -> list[int]:
    """Those that a model wrote."""
    rows = exam.of_kind("assistant/message")
    return [row for row in rows if not is_minted(exam, row) and row not in exam.surface.replacing]


def last_reply(exam: Exam) -> int | None:
    """The row of the model's last reply. The provider accepted all that came before it."""
    for row in reversed(range(len(exam.kinds))):
        if exam.kinds[row] == "assistant/message" and not is_minted(exam, row) and row not in exam.surface.replacing:
            return row
    return None


def is_unaccepted(exam: Exam, row: int) -> bool:
    """Whether no request that the provider accepted has held this row."""
    accepted_before = exam.shared(last_reply)
    return accepted_before is None or row >= accepted_before


def _rows_that_set_the_route(exam: Exam) -> list[int]:
    """A log that dsh did not write may have neither a request nor a choice of model."""
    return exam.of_kind("request/header", "model/selection") or exam.shared(replies)


def route_before(exam: Exam, row: int) -> Route | None:
    rows = exam.shared(_rows_that_set_the_route)
    earlier = bisect_left(rows, row)
    return route_in(exam.log.event(rows[earlier - 1])) if earlier else None


def present_route(exam: Exam) -> Route | None:
    """Where the next request goes."""
    return route_before(exam, len(exam.kinds))


def has_changed_model(exam: Exam) -> bool:
    """Then the present one may have accepted nothing, and any part of the history may be at fault."""
    reply = exam.shared(last_reply)
    return reply is not None and route_before(exam, reply + 1) not in (None, exam.shared(present_route))


def uses_dshs_own_adapter(exam: Exam) -> bool:
    route = exam.shared(present_route)
    return route is None or route.provider in _OF_DSHS_OWN_ADAPTER


def sends_log_with_requests(exam: Exam) -> bool:
    return exam.format.uploads_log and uses_dshs_own_adapter(exam)
