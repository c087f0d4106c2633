"""Reads the errors of the last turns, for the rules that only a provider's answer can reveal."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from sessiondoctor._codec.values import Json, count, dig, string
from sessiondoctor._formats import builders
from sessiondoctor._formats.vocabulary import INBOX
from sessiondoctor._language import tr
from sessiondoctor._replay.turns import Turn
from sessiondoctor._results import Blame
from sessiondoctor._rules.blame.error_words import COOLDOWN, both_ends, flattened, gist, reason_in, status_in
from sessiondoctor._rules.blame.words import Verdict
from sessiondoctor._rules.fault import NO_SEND, Fault, Impact
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request._wire import objection_in
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._rules.shared.accepted import is_unaccepted, last_reply, present_route, route_before
from sessiondoctor._rules.views.exam import Exam


class Failure(Struct, frozen=True):
    """A failed turn, with those before it that failed alike since the provider last accepted a request."""

    turns: list[Turn]
    message: str
    status: int | None
    verdict: Verdict
    has_recurred: bool = False  # the same error also came before the last cure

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
        return len(self.turns) > 1 or self.has_recurred

    @property
    def is_a_rejection(self) -> bool:
        """Whether the history is to blame, or may be and nothing points elsewhere."""
        return self.blame == "history" or (self.blame == "unknown" and self.verdict.setup_error is None)

    def was_cured_without_a_mark(self, exam: Exam) -> bool:
        return any(rule.has_an_unmarked_cure and rule.has_an_unmarked_cure(exam) for rule in self.rules)

    def about(self, fault: Fault) -> Fault:
        """Marks the fault as the cause of this failure, with the error's reason and the blame."""
        return structs.replace(fault, quote=fault.quote or reason_in(self.message), blame=self.blame)

    def fault(self, exam: Exam, detail: str, fix: Fix | None, impact: Impact | None = NO_SEND) -> Fault:
        if objection := objection_in(exam, self.message):
            detail = tr("{detail}; the provider names {message}", detail=detail, message=objection)
        return self.about(Fault(self.row, detail, impact, fix))


def _is_cure_mark(exam: Exam, row: int) -> bool:
    return exam.kinds[row] == INBOX and exam.log.event(row).get("data") == builders.cure_mark()["data"]


def _error_of(exam: Exam, turn: Turn) -> Json:
    """After an error, a gateway may rest the model for a while. Then it is the error before that which tells why."""
    if turn.error and re.search(COOLDOWN, flattened(str(turn.error.get("message")))):
        for row in reversed(range(exam.shared(last_reply) or 0, turn.end_row or 0)):
            data = exam.log.event(row).get("data") if exam.kinds[row] in ("turn/end", "llm/retry") else None
            earlier = dig(data, "reason", "error") or dig(data, "failure")
            is_alike = route_before(exam, row) == route_before(exam, turn.end_row or 0)
            if (
                isinstance(earlier, dict)
                and is_alike
                and not re.search(COOLDOWN, flattened(str(earlier.get("message"))))
            ):
                return earlier
    return turn.error or {}


def _failure(exam: Exam, turns: list[Turn], *, has_recurred: bool) -> Failure:
    from sessiondoctor._rules.blame.evidence import verdict_in  # which a scan of sound sessions does without

    error = _error_of(exam, turns[-1])
    message = both_ends(str(error.get("message", "")))
    status = count(error.get("status")) or status_in(message)
    verdict = verdict_in(exam, turns, message, string(error.get("code")), status)
    return Failure(turns, message, status, verdict, has_recurred)


def _failed_turns(exam: Exam) -> Iterator[Turn]:
    """Since the last accepted request or change of model, the latest first."""
    for turn in reversed(exam.turns.all):
        if turn.end_row is not None and not is_unaccepted(exam, turn.end_row):
            return
        if turn.end_row is not None and turn.error is not None:
            if route_before(exam, turn.end_row) not in (None, exam.shared(present_route)):
                return
            yield turn


def _grouped(exam: Exam, since: int) -> list[Failure]:
    alike: dict[str, list[Turn]] = {}
    earlier = set()
    for turn in _failed_turns(exam):
        words = gist(str(_error_of(exam, turn).get("message")))
        if (turn.end_row or 0) > since:
            alike.setdefault(words, []).append(turn)
        else:
            earlier.add(words)
    return [_failure(exam, turns[::-1], has_recurred=words in earlier) for words, turns in alike.items()]


def failures(exam: Exam, *, ignores_new_marks: bool = False) -> list[Failure]:
    """The failures since the last accepted request, cure or change of model: one for each error, the latest first."""
    first_row = min((turn.end_row or 0 for turn in _failed_turns(exam)), default=len(exam.kinds))
    marks = (row for row in reversed(range(first_row, len(exam.kinds))) if _is_cure_mark(exam, row))
    return _grouped(exam, next((row for row in marks if not ignores_new_marks or exam.log.origins[row] > 0), 0))


def failures_whether_cured_or_not(exam: Exam) -> list[Failure]:
    return _grouped(exam, 0)


def last_failure(exam: Exam) -> Failure | None:
    return next(iter(exam.shared(failures)), None)


def rejection(exam: Exam) -> Failure | None:
    """The last failure that the history may be to blame for. A later outage does not undo it."""
    return next((failure for failure in exam.shared(failures) if failure.is_a_rejection), None)


def rejection_for(exam: Exam, rule: AnyRule) -> Failure | None:
    failure = exam.shared(rejection)
    return failure if failure and rule in failure.rules else None
