from collections.abc import Iterator

from msgspec import structs

from sessiondoctor._language import tr, tr_later
from sessiondoctor._limits import MIB
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import last_failure
from sessiondoctor._rules.fault import NO_SEND, NOTE, Fault
from sessiondoctor._rules.request import missing_attachment
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.accepted import sends_log_with_requests
from sessiondoctor._rules.views.exam import Exam

# dsh 0.2.1 uploads at most this much with one request; the releases before it try to send everything.
_UPLOAD_BYTES = 8 * MIB
_ADVICE = tr_later("If requests fail with 413 or `transport failed`, disable the plugin session-log-deepseek.")


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a large log that dsh has yet to upload: after requests have failed for it, or after a conversion."""
    if exam.context.just_converted and (size := exam.log.size) > _UPLOAD_BYTES:
        detail = tr(
            "dsh will upload this log of {size:,.0f} MiB with its requests, which some releases try all at once",
            size=size / MIB,
        )
        yield Fault(None, detail, NOTE, advice=tr(_ADVICE))
        return
    failure = last_failure(exam)
    if failure is None or not sends_log_with_requests(exam) or exam.ledger.delivered:
        return
    is_large, uploads_by_default = exam.log.size > _UPLOAD_BYTES, exam.format.builds_requests_itself
    is_too_large = failure.status == 413 and failure.is_a_rejection and (is_large or uploads_by_default)
    if is_too_large or (is_large and RULE in failure.rules):
        detail = tr("requests fail, and dsh has never managed to upload this log with one")
        fault = failure.fault(exam, detail, None, NO_SEND if is_too_large else NOTE)
        yield structs.replace(fault, advice=tr(_ADVICE))


RULE: Rule = Rule(
    id="upload-deadlock",
    stage=stages.REQUEST,
    kind="manual",
    cause=(
        "dsh sends the part of a log that it has not yet uploaded with each request, and after a migration that is "
        "all of it. 0.2.1 sends at most 8 MiB at a time; earlier releases are reported to fail for ever on a large "
        "log."
    ),
    fix_help="Disable the plugin `session-log-deepseek`, or go on in a small log with `doctor rescue`.",
    errors=("request failed (413)", "transport failed"),
    check=check,
    after=[missing_attachment.RULE],
)
