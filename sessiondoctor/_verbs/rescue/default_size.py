"""How many tokens a rescued history may take, unless the user says."""

from sessiondoctor._codec.values import count
from sessiondoctor._formats.route import Route
from sessiondoctor._limits import FEWEST_TOKENS
from sessiondoctor._rules.blame.failures import rejection_for
from sessiondoctor._rules.blame.words import is_about_length, verdict_on
from sessiondoctor._rules.request import oversize_history
from sessiondoctor._rules.shared.accepted import present_route, route_before
from sessiondoctor._rules.shared.context_window import FILLED_AT_MOST, Window, window_in
from sessiondoctor._rules.shared.progress import newest_first
from sessiondoctor._rules.shared.request_size import RequestSize
from sessiondoctor._rules.views.exam import Exam

DEFAULT_TOKENS = 100_000
_FITS_ANY_WINDOW = 4000  # in which dsh itself can work
_ERRORS_READ = 50


def _after_the_last_error(exam: Exam) -> int | None:
    if (too_long := rejection_for(exam, oversize_history.RULE)) is None:
        return None
    request = RequestSize(exam, window_in(too_long.message))
    if request.window.limit is None:  # the last accepted history may have been far below the limit
        return max(request.budget().aim, min(int(request.history * FILLED_AT_MOST), _FITS_ANY_WINDOW))
    return request.budget().aim


def _known_windows(exam: Exam, route: Route | None) -> list[Window]:
    """The one in dsh's settings, and the one that the latest error about length gave, which may be cured by now."""
    contexts = (each.data for each in newest_first(exam, "request/context"))
    configured = next((each for each in contexts if (each["provider"], each["model"]) == route), {})
    errors = [
        str(turn.error.get("message"))
        for turn in reversed(exam.turns.all)
        if turn.error and route_before(exam, turn.end_row or 0) == route
    ]
    too_long = (window_in(error) for error in errors[:_ERRORS_READ] if is_about_length(verdict_on([error]).rules))
    stated = next((window for window in too_long if window.limit and not window.is_a_rate), Window())
    return [Window(count(configured.get("contextWindow"))), Window(stated.limit, reserved=stated.reserved)]


def default_tokens(exam: Exam) -> int:
    windows = (window for window in _known_windows(exam, exam.shared(present_route)) if window.limit)
    limits = [RequestSize(exam, window).room_for_a_new_history() for window in windows]
    known = [limit for limit in (*limits, _after_the_last_error(exam)) if limit is not None]
    return max(min([DEFAULT_TOKENS, *known]), FEWEST_TOKENS)
