from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import structs

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import Failure, failures_whether_cured_or_not, rejection, rejection_for
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.request import parallel_calls, upload_deadlock
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.accepted import present_route
from sessiondoctor._rules.shared.hiding import is_checkpoint
from sessiondoctor._rules.views.exam import Exam

if TYPE_CHECKING:
    from sessiondoctor._rules.shared.request_size import RequestSize

_TOO_LONG = (
    r"context[ _-](?:length|window|size|limit)|(?:prompt|input|request|conversation|messages?)(?: entity| body)?"
    r"(?: is| are)? too (?:long|large|big)|request_too_large|payload (?:too large|size exceeds)"
    r"|\(413\)|reduce the length"
    r"|input (?:length|tokens?|token count)(?!s? per).{0,40}(?:exceed|should be)|exceeded model token limit"
    r"|maximum (?:prompt|model|input) length|max_(?:seq|model)_len|max message tokens|too many (?:input|total) tokens"
    r"|tokens \+ max_new_tokens|max_tokens must be at least 1, got -"
    r"|上下文.{0,12}(?:超|过长)|超[过出].{0,12}(?:长度|上下文)|(?:prompt|输入|内容|请求).{0,4}[超过]长"
)


def was_compacted_since(exam: Exam) -> bool:
    failure = exam.shared(rejection)
    return failure is not None and any(row > failure.row and is_checkpoint(exam, row) for row in exam.surface.replacing)


def _too_large_a_request(exam: Exam) -> "tuple[Failure, RequestSize] | None":
    """The error says so, or the log states a window that the history exceeds, even after a cure or a compaction."""
    # A scan of sound sessions does without these.
    from sessiondoctor._rules.shared.context_window import window_in
    from sessiondoctor._rules.shared.request_size import RequestSize, declared_window

    by_the_settings = RequestSize(exam, declared_window(exam, exam.shared(present_route)))
    if (failure := rejection_for(exam, RULE)) and not was_compacted_since(exam):
        stated = window_in(failure.message)
        is_declared = stated.limit is None and by_the_settings.exceeds_the_window
        return failure, by_the_settings if is_declared else RequestSize(exam, stated)
    for failure in exam.shared(failures_whether_cured_or_not):
        is_named, stated = RULE in failure.rules, window_in(failure.message)
        request = RequestSize(exam, stated, failure.row).at_present() if is_named and stated.limit else by_the_settings
        if (
            failure.is_a_rejection
            and (is_named or (failure.is_repeated and not failure.rules))
            and request.exceeds_the_window
        ):
            return failure, request
    return None


def _fault(exam: Exam, failure: Failure, request: "RequestSize") -> Fault:
    from sessiondoctor._rules.request._shrinking_cure import shrinking

    fault = failure.fault(exam, tr("the history is too long to send"), shrinking(exam, request))
    window = request.window
    if window.reserved and window.limit and window.requested and window.requested < window.limit:
        advice = tr(
            "It would fit if the model's output limit in dsh's settings were below {tokens:,} tokens, and then "
            "`/compact` works too.",
            tokens=window.limit - window.requested,
        )
        return structs.replace(fault, advice=advice)
    return fault


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a last turn that failed because the history is too long, and not for the size of its upload."""
    is_failing = any(failure.is_a_rejection for failure in exam.shared(failures_whether_cured_or_not))
    if is_failing and not any(upload_deadlock.check(exam)) and (found := _too_large_a_request(exam)):
        yield _fault(exam, *found)


RULE: Rule = Rule(
    id="oversize-history",
    stage=stages.REQUEST,
    kind="opt-in",
    cause=(
        "The history is too long for the model, or for dsh to put into one request. `/compact` fails too, "
        "since it must send the same history. A model with a larger context also repairs it."
    ),
    fix_help=(
        "Hides repeated prompts and the largest and oldest tool output from the model, then the oldest "
        "turns, until the history fills at most 60% of the room that dsh's prompt, tools, instructions and "
        "output limit leave. The first prompt, the latest summary, the newest turns and your answers to "
        "questions stay. If nothing would fit, the repair is withdrawn."
    ),
    loses="What it hides, from the model's view. The log and the chat keep everything.",
    errors=(
        "maximum context length",
        "CONTEXT_WINDOW_EXCEEDED",
        "Invalid string length",
        "Compaction could not produce a useful summary",
    ),
    pattern=_TOO_LONG,
    openings=("This model's maximum con",),
    check=check,
    has_an_unmarked_cure=was_compacted_since,
    after=[parallel_calls.RULE, upload_deadlock.RULE],
    explains_failures=True,
    is_about_length=True,
)
