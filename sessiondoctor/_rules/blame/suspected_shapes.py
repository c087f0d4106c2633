"""Which shapes of the history a provider may be refusing. The log is the evidence, and an error's words add to it."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import structs

from sessiondoctor._codec.values import dig
from sessiondoctor._language import tr, tr_later
from sessiondoctor._rules.blame.failures import Failure, failures
from sessiondoctor._rules.fault import NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._rules.shared.accepted import has_changed_model, last_reply, present_route, replies, route_before
from sessiondoctor._rules.shared.shapes import Shape, rows_with
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural

_FIRST_TRY = tr_later(
    "The error does not name this, so the repair is a first try. If the next message fails too, run `doctor scan`."
)
_TEMPLATE_FAILED = 500  # with this status llama.cpp and others pass on what a chat template refuses


class Suspicion(NamedTuple):
    failure: Failure
    shape: Shape
    rows: list[int]
    is_named: bool  # by the error

    def fault(self, exam: Exam, fix: Fix | None, advice: str | None = None) -> Fault:
        words = tr(self.shape.words)
        if self.is_named:
            detail = tr("every request fails over {shape}", shape=words)
        else:
            detail = tr("turns keep failing, and some servers refuse {shape}", shape=words)
        detail = tr("{detail}, in {subject}", detail=detail, subject=plural(len(self.rows), "message"))
        if self.is_named:
            return structs.replace(self.failure.fault(exam, detail, fix), advice=advice, is_a_shape=True)
        fault = Fault(self.failure.row, detail, NO_SEND, fix, tr(_FIRST_TRY), is_a_shape=True, is_a_first_try=True)
        return self.failure.about(fault)


def _may_be_for_a_shape(failure: Failure) -> bool:
    return failure.is_a_rejection or (failure.blame == "unknown" and failure.status == _TEMPLATE_FAILED)


def _standing_failures(exam: Exam) -> list[Failure]:
    """All shapes are cured at once, so the mark that the first of those cures has left does not count yet."""
    found = failures(exam, ignores_new_marks=True) if exam.context.has_cured_a_shape else exam.shared(failures)
    return list(filter(_may_be_for_a_shape, found))


def _points_elsewhere(failure: Failure) -> bool:
    """Its words name a filter, an image, the size, or a shape that no safe cure removes."""
    return any(rule.is_about_length or (at == 0 and rule.kind == "opt-in") for at, rule in enumerate(failure.rules))


def _first_failed_row(exam: Exam) -> int | None:
    """The end of the first turn that failed, if turns keep failing and nothing points away from a shape."""
    standing = exam.shared(_standing_failures)
    turns = [turn for failure in standing for turn in failure.turns]
    if not standing or not (standing[0].is_repeated or len(turns) > 1) or _points_elsewhere(standing[0]):
        return None

    if standing[0].was_cured_without_a_mark(exam):
        return None
    return min(turn.end_row or 0 for turn in (standing[0].turns if standing[0].is_repeated else turns))


def may_be_on_another_server(exam: Exam) -> bool:
    """If turns have failed ever since dsh was restarted, the model's name may now lead to another server."""
    last, first_failed = exam.shared(last_reply) or 0, exam.shared(_first_failed_row) or 0
    headers = (exam.log.event(row) for row in exam.of_kind("request/header") if last < row < first_failed)
    return not has_changed_model(exam) and any(dig(header, "data", "reason") == "resume" for header in headers)


def _last_accepted_row(exam: Exam) -> int:
    """The present provider and model have accepted all that came before it."""
    route, answered = exam.shared(present_route), [] if may_be_on_another_server(exam) else exam.shared(replies)
    return next((row for row in reversed(answered) if route_before(exam, row + 1) == route), 0)


def suspect(exam: Exam, rule: AnyRule, shape: Shape, is_plausible: Callable[[Exam], bool] = bool) -> Suspicion | None:
    """`is_plausible` may rule out a shape that the error does not name."""
    if not (standing := exam.shared(_standing_failures)) or not (rows := rows_with(shape, exam)):
        return None
    if rule in standing[0].rules:
        return Suspicion(standing[0], shape, rows, True)
    first_failed = exam.shared(_first_failed_row)
    is_suspect = first_failed is not None and exam.shared(_last_accepted_row) <= min(rows) < first_failed
    return Suspicion(standing[0], shape, rows, False) if is_suspect and is_plausible(exam) else None
