import re
from collections.abc import Iterator

from msgspec import structs

from sessiondoctor._language import tr, tr_later
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.error_words import flattened
from sessiondoctor._rules.blame.failures import Failure, last_failure, rejection
from sessiondoctor._rules.fault import NO_SEND, NOTE, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.registry import checks
from sessiondoctor._rules.request import message_after_result, turn_ends_on_tool_result, upload_deadlock
from sessiondoctor._rules.request._wire import row_named_in
from sessiondoctor._rules.request._withdrawing import withdrawing
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.suspects import is_last_reply_a_suspect
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import sentences

UNKNOWN_BLAME = tr_later("The error does not tell whether the history or the setup is at fault.")
FREE_TEST = tr_later(
    "To find out, say hello in a new chat with the same model, try this one once more, and scan again."
)
_FILTERED = (
    r"content[ _](?:filter|management policy|policy|moderation)|data_?inspection_?failed|inappropriate content"
    r"|new_sensitive|sensitive (?:content|words?|information)|(?:was|been) flagged|considered high risk"
    r"|safety (?:system|filter|reasons)|prohibited_content|敏感(?:内容|词|信息)|内容.{0,6}(?:违规|不合规|审核)"
)
# What the provider keeps or signs of its earlier replies. That is not among the newest messages.
_OLD_REASONING = (
    r"invalid signature in thinking|item with id \S+ not found|encrypted[ _]content.{0,60}(?:verif|decrypt)"
)


def _cure(exam: Exam, failure: Failure) -> Fix | None:
    if re.search(_OLD_REASONING, flattened(failure.message)):
        return None
    # If the error names a shape that its rule did not find, that may be in the last step, but in no prompt.
    names_a_shape = RULE not in failure.rules and any(rule.explains_failures for rule in failure.rules)
    has_a_suspect = (
        not names_a_shape or is_last_reply_a_suspect(exam) or row_named_in(exam, failure.message) is not None
    )
    return withdrawing(exam, failure) if has_a_suspect else None


def _detail(failure: Failure) -> str:
    first, last = failure.turns[0].number, failure.turns[-1].number
    if first == last and failure.has_recurred:
        detail = tr("turn {last} failed with the same error as before the last repair", last=last)
    elif first == last:
        detail = tr("turn {last} failed", last=last)
    else:
        detail = tr("turns {first} to {last} failed with the same error", first=first, last=last)
    if not failure.verdict.is_from_other_sessions:
        return detail
    if failure.blame == "setup":
        return tr("{detail}, and a new session on this model got it too", detail=detail)
    return tr("{detail}, while another session on this model was answered", detail=detail)


def _advice(failure: Failure) -> str | None:
    from sessiondoctor._rules.blame import setup_errors  # which a scan of sound sessions does without

    setup_error = failure.verdict.setup_error
    if failure.blame == "unknown" and setup_error is setup_errors.NOT_THE_HISTORYS_SIZE:
        return sentences(tr(setup_error.cause), tr(setup_error.advice))
    if failure.blame != "setup" and not failure.is_repeated and RULE not in failure.rules:
        return tr("One failure may be chance. Send the message again, and scan again if it fails too.")
    if failure.blame == "unknown":
        return sentences(tr(UNKNOWN_BLAME), tr(FREE_TEST))
    if failure.blame == "history":
        may_pass = setup_error is not None and setup_error.comes_and_goes
        return tr("Such an error can also come and go, so try once more before the repair.") if may_pass else None
    if setup_error is None:
        look = tr("Look at the model's settings in dsh and at your account, or choose another model.")
        return sentences(tr("The log is not at fault."), look)
    return sentences(tr("The log is not at fault."), tr(setup_error.cause), tr(setup_error.advice))


def _is_explained_by_another_rule(exam: Exam) -> bool:
    others = [check for rule, check in checks(stages.REQUEST) if rule.explains_failures and rule is not RULE]
    others += (upload_deadlock.check, turn_ends_on_tool_result.check)
    return any(fault.blame and not fault.is_a_first_try for check in others for fault in check(exam))


def _rejected(exam: Exam) -> Failure | None:
    failure = exam.shared(rejection)
    if failure and (failure.is_repeated or RULE in failure.rules) and not failure.was_cured_without_a_mark(exam):
        return failure
    return None


def _worth_a_note(exam: Exam) -> Failure | None:
    """A rule about the setup has its own note."""
    failure = last_failure(exam)
    if failure is None or any(rule.is_outside_history for rule in failure.rules):
        return None
    return None if failure.was_cured_without_a_mark(exam) else failure


def check(exam: Exam) -> Iterator[Fault]:
    """Finds last turns that failed, where no other rule knows why, and says whose fault that is."""
    if failure := _rejected(exam):
        fault = failure.fault(exam, _detail(failure), _cure(exam, failure), NO_SEND)
    elif failure := _worth_a_note(exam):
        fault = failure.fault(exam, _detail(failure), None, NOTE)
        fault = structs.replace(fault, is_minor=exam.log.header.get("origin") == "subagent" and not failure.is_repeated)
    else:
        return
    if not _is_explained_by_another_rule(exam):
        yield structs.replace(fault, advice=_advice(failure), names_its_turns=True)


RULE: Rule = Rule(
    id="repeated-provider-error",
    stage=stages.REQUEST,
    kind="opt-in",
    cause=(
        "The last turns failed, and no other rule explains it. If the history is to blame, the provider "
        "rejects something since the last request that it accepted, as a content filter does. If the setup "
        "is, it is only a note, and has no repair. Where that is unknown, the finding says how to find out."
    ),
    fix_help=(
        "Replaces the message that the error names, or else what the first failed request added, with a note that "
        "quotes the error. Later prompts stay, unless they repeat its words. If requests still fail, a second run "
        "takes out the rest, with the model's last answer and yours to its questions. After that, use `doctor rescue`."
    ),
    loses="Those messages, from the model's view. The log and the chat keep them.",
    errors=("Content Exists Risk",),
    pattern=f"{_FILTERED}|{_OLD_REASONING}",
    check=check,
    after=[message_after_result.RULE],
    explains_failures=True,
)
