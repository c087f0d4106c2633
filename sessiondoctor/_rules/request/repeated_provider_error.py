import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

from msgspec import structs

from sessiondoctor._codec.jsjson import well_formed
from sessiondoctor._codec.values import dig
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats import builders
from sessiondoctor._language import ENGLISH, speaking, tr, tr_later
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.registry import checks
from sessiondoctor._rules.request import (
    turn_ends_on_tool_result,
    upload_deadlock,
)
from sessiondoctor._rules.request._unmarked_cures import was_cured_without_a_mark
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.failures import Failure, last_failure, last_reply, rejection
from sessiondoctor._rules.shared.hiding import replacement, told
from sessiondoctor._rules.shared.suspects import notes_since_last_reply, suspects
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import listed, plural

_QUOTED = "['\"`“‘「]([^'\"`”’」]{2,200})['\"`”’」]"
_ATTEMPTS = 2  # the second also takes the last answer out
_NOT_THE_LOG = tr_later("That is a matter of the key, quota, rate or network. The log is not at fault.")


def _safe_to_quote(exam: Exam, failure: Failure, rows: list[int]) -> str:
    """An error may repeat the very words that the provider objects to."""
    hidden = "\n".join(exam.log.lines[row].decode(errors="replace") for row in rows).casefold()
    message = failure.message[:500]
    masked = re.sub(_QUOTED, lambda quote: "(...)" if quote[1].casefold() in hidden else quote[0], message)
    return well_formed(masked)


def _account(exam: Exam, rows: list[int]) -> str:
    kinds = Counter("prompt" if row in exam.surface.humans else exam.kinds[row] for row in rows)
    counts = {
        "assistant/message": plural(kinds["assistant/message"], "answer"),
        "tool/result": plural(kinds["tool/result"], "tool result"),
        "prompt": plural(kinds["prompt"], "prompt"),
    }
    return listed(words for kind, words in counts.items() if kinds[kind]) or tr("a note")


def _withdrawn(exam: Exam, failure: Failure, runs: list[list[int]]) -> Iterator[Edit]:
    rows = [row for run in runs for row in run]
    error = "" if notes_since_last_reply(exam) else f': "{_safe_to_quote(exam, failure, rows)}"'
    for run in runs:
        calls = sorted({str(call.name) for row in run for call in exam.calls_by_reply.get(row, ())})
        ran = f" Your calls to {', '.join(calls)} did run, but do not repeat them." if calls else ""
        with speaking(ENGLISH):  # as is all that goes into a log
            account = _account(exam, run)
        text = f"{account} stood here. The provider rejected every request with them{error}.{ran}"
        yield replacement(exam, run, [told(text)], builders.REJECTION_ID)


def _has_changed_provider(exam: Exam) -> bool:
    """Then the present one has accepted nothing, and any part of the history may be at fault."""
    reply = exam.shared(last_reply)
    accepted_by = dig(exam.current_event(reply), "data", "message", "source", "provider") if reply is not None else None
    return accepted_by is not None and exam.ledger.route.get("provider", accepted_by) != accepted_by


def _cure(exam: Exam, failure: Failure) -> Fix | None:
    runs = suspects(exam)
    if not runs or notes_since_last_reply(exam) >= _ATTEMPTS or _has_changed_provider(exam):
        return None
    rows = [row for run in runs for row in run]
    account = _account(exam, rows)
    summary = tr("Hid {account} from the model, which reads the provider's error instead.", account=account)
    loses = tr(
        "{account} from the model's view: all since the last accepted request. The log and the chat keep them",
        account=account,
    )
    return Fix.hiding(summary, partial(_withdrawn, exam, failure, runs), loses, rows)


def _detail(failure: Failure) -> str:
    first, last = failure.turns[0].number, failure.turns[-1].number
    return (
        tr("turns {first} to {last} failed with the same error", first=first, last=last)
        if failure.is_repeated
        else tr("turn {last} was rejected", last=last)
    )


def _is_explained_by_another_rule(exam: Exam) -> bool:
    others = (check for rule, check in checks(stages.REQUEST) if rule.explains_failures and rule is not RULE)
    return any(any(check(exam)) for check in (*others, upload_deadlock.check))


def _fault(exam: Exam) -> Fault | None:
    failure = exam.shared(rejection)
    if failure and (failure.is_repeated or RULE in failure.rules) and not was_cured_without_a_mark(exam, failure):
        return failure.fault(exam, _detail(failure), _cure(exam, failure))
    if (failure := last_failure(exam)) and failure.is_external and failure.is_repeated:
        return structs.replace(failure.fault(exam, _detail(failure), None, NOTE), advice=tr(_NOT_THE_LOG))
    return None


def check(exam: Exam) -> Iterator[Fault]:
    """Finds last turns that the provider rejected, where no other rule knows why; and mentions an outage."""
    if (fault := _fault(exam)) and not _is_explained_by_another_rule(exam):
        yield structs.replace(fault, names_its_turns=True)


RULE: Rule = Rule(
    id="repeated-provider-error",
    stage=stages.REQUEST,
    kind="opt-in",
    cause=(
        "The provider rejects something since the last request that it accepted, as a content filter does, and no "
        "other rule explains it. Failures of the key, quota, rate or network are only a note, and have no cure."
    ),
    fix_help=(
        "Replaces the prompts and the tool step since that request with a note that quotes the error. If requests "
        "still fail, a second run also takes the last answer out. After that, use `doctor rescue`."
    ),
    loses="Those messages, from the model's view. The log and the chat keep them.",
    errors=("Content Exists Risk",),
    pattern=r"content[ _](?:filter|management policy|policy)|data_inspection_failed|inappropriate content|敏感内容",
    check=check,
    after=[turn_ends_on_tool_result.RULE],
    explains_failures=True,
)
