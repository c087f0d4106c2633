"""Compares what an error says with what the log, and the home's other sessions, show."""

import re
from collections.abc import Sequence

from msgspec import structs

from sessiondoctor._conversation.messages import messages_of
from sessiondoctor._formats.events import first_time
from sessiondoctor._replay.turns import Turn
from sessiondoctor._results import Blame
from sessiondoctor._rules.blame import setup_errors
from sessiondoctor._rules.blame.other_sessions import options_in, other_sessions
from sessiondoctor._rules.blame.setup_errors import Weight
from sessiondoctor._rules.blame.words import Verdict, is_about_length, verdict_of_window, verdict_on
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.shared.accepted import (
    has_changed_model,
    is_unaccepted,
    last_reply,
    present_route,
    uses_dshs_own_adapter,
)
from sessiondoctor._rules.shared.context_window import window_in
from sessiondoctor._rules.shared.request_size import RequestSize
from sessiondoctor._rules.views.exam import Exam

_BYTES = r"(?i)\b413\b|payload|entity|bytes|string length"
_OVERFLOW_BY_SETTING = "detected context overflow"  # dsh says so if the provider's count exceeds `contextWindow`
_ALTERNATE = "must alternate"


def _refuses_any_session(exam: Exam, message: str) -> bool:
    """Only dsh 0.2's own adapter joins a prompt with the context that follows it."""
    joins_messages = exam.format.builds_requests_itself and uses_dshs_own_adapter(exam)
    has_accepted_one = exam.shared(last_reply) is not None and not has_changed_model(exam)
    return _ALTERNATE in message and not joins_messages and not has_accepted_one


def _was_answered(exam: Exam, turn: Turn) -> bool:
    """Whether the provider streamed a reply in the turn's last step, although dsh did not keep it."""
    rows = range(exam.last_before(turn.end_row or 0, "step/start"), turn.end_row or 0)
    attempts = (row for row in rows if exam.kinds[row] in ("assistant/attempt", "assistant/chunk"))
    return any(b'"block-end"' in exam.log.lines[row] for row in attempts)


def _by_the_size(exam: Exam, turn: Turn, verdict: Verdict, message: str) -> Verdict:
    """Checks an error's claim that the request is too long against the log."""
    if _OVERFLOW_BY_SETTING in message and _was_answered(exam, turn):
        return Verdict("setup", (), setup_errors.DECLARED_WINDOW)
    stated = window_in(message)
    request = RequestSize(exam, stated, turn.end_row)
    if stated.limit:
        verdict = verdict_of_window(verdict.rules, request.window, request.fewest_fixed_tokens)
    is_about_tokens = not re.search(_BYTES, message) and exam.visible.isdisjoint(exam.surface.images)
    has_a_true_limit = not stated.is_a_rate and request.would_exceed_the_window
    if verdict.blame == "history" and is_about_tokens and request.is_small and not has_a_true_limit:
        return Verdict("unknown", (), setup_errors.NOT_THE_HISTORYS_SIZE)
    return verdict


def _by_the_log(exam: Exam, turn: Turn, verdict: Verdict, message: str) -> Verdict:
    if verdict.setup_error is setup_errors.NO_VISION:
        if exam.visible.isdisjoint(exam.surface.images):
            return structs.replace(verdict, blame="setup")
        return structs.replace(verdict, blame="history", rules=[rules()["rejected-image"]])
    if is_about_length(verdict.rules):
        return _by_the_size(exam, turn, verdict, message)
    if _refuses_any_session(exam, message):
        return Verdict("setup", (), setup_errors.STRICT_ROLES)
    return verdict


def _unanswered_prompts(exam: Exam) -> set[str]:
    rows = (row for row in exam.surface.humans if is_unaccepted(exam, row))
    return {message.words for row in rows for message in messages_of(exam.current_event(row))}


def _by_other_sessions(exam: Exam, turns: Sequence[Turn], message: str, verdict: Verdict) -> Blame | None:
    route, neighbours = exam.shared(present_route), exam.context.stored and exam.context.stored.neighbours
    times = [first_time(exam.log.event(turn.end_row)) or 0 for turn in turns if turn.end_row is not None]
    if route is None or not neighbours:
        return None
    others, options = other_sessions(neighbours, since=times[0]), None
    if verdict.setup_error and verdict.setup_error.varies_by_session:
        options = next((options_in(exam.log.event(row)) for row in reversed(exam.of_kind("request/header"))), "")

    # Without a reply this session is itself among those with no history, and so is each fork of it.
    own_times = set(times) if exam.shared(last_reply) is None else set()
    # A prompt that a filter refuses here is refused in a new chat too.
    own_prompts = _unanswered_prompts(exam) if verdict.blame == "history" else set()
    for time, prompts in others.failures_without_history(route, options, message, around=times[-1]):
        if time not in own_times and own_prompts.isdisjoint(prompts):
            return "setup"
    return "history" if others.was_one_answered(route, options, after=times[0], before=times[-1]) else None


def verdict_in(exam: Exam, turns: Sequence[Turn], message: str, code: str | None, status: int | None) -> Verdict:
    """Decides whose fault it is that these turns failed, all with the same error."""
    verdict = _by_the_log(exam, turns[-1], verdict_on([message], code, status), message)
    is_proved = verdict.blame == "setup" and (verdict.setup_error is None or verdict.setup_error.weight is Weight.PROOF)
    # Many sound sessions end with one failure. Nothing is reported of that, unless the history is blamed for it.
    if is_proved or (len(turns) == 1 and verdict.blame != "history"):
        return verdict
    blame = _by_other_sessions(exam, turns, message, verdict)
    if blame is None or (blame == "history" and verdict.setup_error is setup_errors.NOT_THE_HISTORYS_SIZE):
        return verdict
    if blame == "setup" and is_about_length(verdict.rules):
        verdict = structs.replace(verdict, setup_error=setup_errors.WINDOW_TOO_SMALL)
    return structs.replace(verdict, blame=blame, is_from_other_sessions=True)
