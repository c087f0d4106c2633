"""Reads the errors of the last turns, for the rules that only a provider's answer can reveal."""

from collections.abc import Sequence

from msgspec import Struct, structs

from sessiondoctor._codec.values import Json, count, string
from sessiondoctor._formats import builders
from sessiondoctor._formats.vocabulary import INBOX
from sessiondoctor._language import tr
from sessiondoctor._replay.turns import Turn
from sessiondoctor._results import Blame
from sessiondoctor._rules.blame.error_words import both_ends, gist, reason_in, status_in
from sessiondoctor._rules.blame.words import Verdict
from sessiondoctor._rules.fault import NO_SEND, Fault, Impact
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request._wire import objection_in
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._rules.shared.accepted import is_unaccepted, present_route, route_before
from sessiondoctor._rules.views.exam import Exam


class Failure(Struct, frozen=True):
    """A failed turn, with those before it that failed alike since the provider last accepted a request."""

    turns: list[Turn]
    message: str
    status: int | None
    verdict: Verdict

    @property
    def rules(self) -> Sequence[AnyRule]:
        return self.verdict.rules

    @property
    def blame(self) -> Blame:
        return self.verdict.blame

    @property
    def row(self) -> int:
        end = self.turns[-1].end_row
        assert end is not None
        return end

    @property
    def is_repeated(self) -> bool:
        return len(self.turns) > 1

    @property
    def is_a_rejection(self) -> bool:
        """Whether the history is to blame, or may be and nothing points elsewhere."""
        return self.blame == "history" or (self.blame == "unknown" and self.verdict.setup_error is None)

    def about(self, fault: Fault) -> Fault:
        """Marks the fault as the cause of this failure, with the error's reason and the blame."""
        return structs.replace(fault, quote=fault.quote or reason_in(self.message), blame=self.blame)

    def fault(self, exam: Exam, detail: str, fix: Fix | None, impact: Impact | None = NO_SEND) -> Fault:
        if objection := objection_in(exam, self.message):
            detail = tr("{detail}; the provider names {message}", detail=detail, message=objection)
        return self.about(Fault(self.row, detail, impact, fix))


def _is_cure_mark(exam: Exam, row: int) -> bool:
    return exam.kinds[row] == INBOX and exam.log.event(row).get("data") == builders.cure_mark()["data"]


def _failure(exam: Exam, turns: list[Turn]) -> Failure:
    from sessiondoctor._rules.blame.evidence import verdict_in  # which a scan of sound sessions does without

    error: Json = turns[-1].error or {}
    message = both_ends(str(error.get("message", "")))
    status = count(error.get("status")) or status_in(message)
    return Failure(turns, message, status, verdict_in(exam, turns, message, string(error.get("code")), status))


def failures(exam: Exam) -> list[Failure]:
    """The failures since the last accepted request, cure or change of model: one for each error, the latest first."""
    alike: dict[str, list[Turn]] = {}
    unchecked_from = len(exam.kinds)
    for turn in reversed(exam.turns.all):
        if turn.end_row is None:
            continue
        marks = (_is_cure_mark(exam, row) for row in range(turn.end_row, unchecked_from))
        if not is_unaccepted(exam, turn.end_row) or any(marks):
            break
        unchecked_from = turn.end_row
        if turn.error is None:
            continue
        if route_before(exam, turn.end_row) not in (None, exam.shared(present_route)):
            break
        alike.setdefault(gist(str(turn.error.get("message"))), []).append(turn)
    return [_failure(exam, turns[::-1]) for turns in alike.values()]


def last_failure(exam: Exam) -> Failure | None:
    return next(iter(exam.shared(failures)), None)


def rejection(exam: Exam) -> Failure | None:
    """The last failure that the history may be to blame for. A later outage does not undo it."""
    return next((failure for failure in exam.shared(failures) if failure.is_a_rejection), None)


def rejection_for(exam: Exam, rule: AnyRule) -> Failure | None:
    failure = exam.shared(rejection)
    return failure if failure and rule in failure.rules else None


def unknown_rejection(exam: Exam) -> Failure | None:
    """The last rejection, if no rule knows its error and it has come at least twice."""
    failure = exam.shared(rejection)
    return failure if failure and not failure.rules and failure.is_repeated else None
