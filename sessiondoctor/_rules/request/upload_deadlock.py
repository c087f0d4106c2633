from collections.abc import Iterator

from sessiondoctor._limits import MIB
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.request import rejected_image
from sessiondoctor._rules.request._failures import last_failures
from sessiondoctor._rules.rule import Rule, Stage

# dsh 0.2.1 uploads at most this much with one request; the releases before it try to send everything.
_UPLOAD_BYTES = 8 * MIB
_ADVICE = "If requests fail with 413 or `transport failed`, disable the plugin session-log-deepseek."


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a large log that dsh has yet to upload: after requests have failed for it, or after a conversion."""
    if exam.around.just_converted and (size := exam.log.size) > _UPLOAD_BYTES:
        detail = (
            f"dsh will upload this log of {size / MIB:,.0f} MiB with its requests, which some releases try all at once"
        )
        yield Fault(None, detail, NOTE, advice=_ADVICE)
        return
    failures = exam.shared(last_failures)
    if failures is None or not exam.format.uploads_log or exam.ledger.delivered:
        return
    too_large = failures.mention(r"\b413\b")
    uploads_by_default = exam.format.builds_requests_itself
    if (too_large and uploads_by_default) or (
        (too_large or failures.mention("transport failed")) and exam.log.size > _UPLOAD_BYTES
    ):
        detail = "requests fail, and dsh has never managed to upload this log with one"
        yield Fault(failures.turns[-1].end_row, detail, NOTE, advice=_ADVICE, quote=failures.message)


RULE = Rule(
    id="upload-deadlock",
    stage=Stage.REQUEST,
    kind="note",
    cause=(
        "dsh sends the part of a log that it has not yet uploaded with each request, and after a migration that is "
        "all of it. 0.2.1 sends at most 8 MiB at a time; earlier releases are reported to fail for ever on a large "
        "log."
    ),
    cure="There is no cure in the log. Disable the plugin `session-log-deepseek`.",
    errors=("request failed (413)", "transport failed"),
    check=check,
    after=[rejected_image.RULE],
)
