"""Reads the errors of the last turns, for the rules that only a provider's answer can reveal."""

import re

from msgspec import Struct

from sessiondoctor._codec.values import Json, count
from sessiondoctor._formats import builders
from sessiondoctor._formats.vocabulary import INBOX
from sessiondoctor._language import tr
from sessiondoctor._replay.turns import Turn
from sessiondoctor._rules.fault import NO_SEND, Fault, Impact
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request._wire import objection_in
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._rules.shared.matching import account_or_service_phrases, gist, rules_for_error
from sessiondoctor._rules.views.exam import Exam

_ACCOUNT_CODES = re.compile("AUTH|QUOTA|RATE_LIMIT|CREDENTIAL|NO_ADAPTER")
_SERVICE_CODES = re.compile("TRANSPORT|TIMEOUT|SERVER|STREAM_CLOSED|EMPTY_RESPONSE")
_STATUS_IN_WORDS = re.compile(r"^(\d{3})\b|(?:error|failed) \((\d{3})\)")
_LONGEST_ERROR = 4000  # characters that are read


class Failure(Struct, frozen=True):
    """A failed turn, with those before it that failed alike since the provider last accepted a request."""

    turns: list[Turn]
    error: Json
    rules: list[AnyRule]  # those that know the error

    @property
    def message(self) -> str:
        return str(self.error.get("message", ""))

    @property
    def row(self) -> int:
        end = self.turns[-1].end_row
        assert end is not None
        return end

    @property
    def status(self) -> int | None:
        in_words = _STATUS_IN_WORDS.search(self.message)
        return count(self.error.get("status")) or (int(in_words[1] or in_words[2]) if in_words else None)

    @property
    def is_repeated(self) -> bool:
        return len(self.turns) > 1

    @property
    def is_external(self) -> bool:
        """Whether it is a matter of the key, the quota, the rate, the network or the provider's own health."""
        code, status = str(self.error.get("code")), self.status
        if status in (401, 402, 429) or _ACCOUNT_CODES.search(code):
            return True
        if any(rule.explains_failures for rule in self.rules):
            return False  # a gateway may pass a rejection on as a failure of its own
        is_service_status = status is not None and (status in (403, 404, 408) or status >= 500)
        in_words = account_or_service_phrases(self.message)
        return is_service_status or bool(_SERVICE_CODES.search(code) or in_words)

    @property
    def is_unknown(self) -> bool:
        return not self.rules

    def fault(self, exam: Exam, detail: str, fix: Fix | None, impact: Impact | None = NO_SEND) -> Fault:
        if objection := objection_in(exam, self.message):
            detail = tr("{detail}; the provider names {message}", detail=detail, message=objection)
        return Fault(self.row, detail, impact, fix, quote=self.message, is_about_a_failure=True)


def last_reply(exam: Exam) -> int | None:
    """The row of the model's last reply. The provider accepted all that came before it."""
    for row in reversed(range(len(exam.kinds))):
        if exam.kinds[row] == "assistant/message" and not is_minted(exam, row) and row not in exam.surface.replacing:
            return row
    return None


def is_minted(exam: Exam, row: int) -> bool:
    return str(exam.surface.ids.get(row)).startswith(builders.MINTED_ID)


def is_unaccepted(exam: Exam, row: int) -> bool:
    """Whether no request that the provider accepted has held this row."""
    accepted_before = exam.shared(last_reply)
    return accepted_before is None or row >= accepted_before


def _is_cure_mark(exam: Exam, row: int) -> bool:
    return exam.kinds[row] == INBOX and exam.log.event(row).get("data") == builders.cure_mark()["data"]


def _rules_for(error: Json) -> list[AnyRule]:
    words = f"{error.get('code')} ({error.get('status')}) {str(error.get('message'))[:_LONGEST_ERROR]}"
    return rules_for_error(words)


def failures(exam: Exam) -> list[Failure]:
    """One for each kind of error since the last accepted request and the last cure, the latest first."""
    alike: dict[str, list[Turn]] = {}
    unchecked_from = len(exam.kinds)
    for turn in reversed(exam.turns.all):
        if turn.end_row is None:
            continue
        marks = (_is_cure_mark(exam, row) for row in range(turn.end_row, unchecked_from))
        if not is_unaccepted(exam, turn.end_row) or any(marks):
            break
        unchecked_from = turn.end_row
        if turn.error is not None:
            alike.setdefault(gist(turn.error.get("message")), []).append(turn)
    errors = ((turns[::-1], turns[0].error or {}) for turns in alike.values())
    return [Failure(turns, error, _rules_for(error)) for turns, error in errors]


def last_failure(exam: Exam) -> Failure | None:
    return next(iter(exam.shared(failures)), None)


def rejection(exam: Exam) -> Failure | None:
    """The last failure that the history may be to blame for. A later outage does not undo it."""
    for failure in exam.shared(failures):
        if not failure.is_external and not any(rule.is_outside_history for rule in failure.rules):
            return failure
    return None


def rejection_for(exam: Exam, rule: AnyRule) -> Failure | None:
    failure = exam.shared(rejection)
    return failure if failure and rule in failure.rules else None


def unknown_rejection(exam: Exam) -> Failure | None:
    """An error that no rule knows counts once it has come twice."""
    failure = exam.shared(rejection)
    return failure if failure and failure.is_unknown and failure.is_repeated else None


def has_a_dangling_call(exam: Exam, turn: Turn) -> bool:
    """Also if this very repair has just answered it. The finding for that call says all there is to say of the turn."""
    rows = range(turn.start_row, turn.end_row or len(exam.kinds))
    calls = (call for row in rows for call in exam.calls_by_reply.get(row, ()))
    return any(call.result_row is None or exam.log.origins[call.result_row] < 0 for call in calls)
