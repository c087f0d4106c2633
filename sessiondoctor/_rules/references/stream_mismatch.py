from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import dig, objects
from sessiondoctor._edit.edits import Edit, Insert, Replace
from sessiondoctor._formats import constraints, schemas
from sessiondoctor._formats.builders import attempt_from, detach_stream
from sessiondoctor._language import tr, tr_later
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.references import chunk_provenance
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam

_MEMBERS = {"content": tr_later("content"), "usage": tr_later("token usage"), "replayState": tr_later("replay state")}


def _emptied(exam: Exam, row: int) -> list[Edit]:
    event = exam.log.event(row)
    detach_stream(event, exam.format)
    return [Replace(row, event)]


def _kept_as_attempt(exam: Exam, row: int) -> list[Edit]:
    if exam.format.has_chunk_rows:
        return _emptied(exam, row)  # the chunk rows stay where they are
    return [Insert(row, attempt_from(exam.log.event(row)["data"])), *_emptied(exam, row)]


def _is_malformed(exam: Exam, row: int) -> bool:
    event = exam.log.event(row)
    stream = dig(event, "data", "stream")
    if not isinstance(stream, list):
        return False
    has_its_shape = schemas.conforms("upgradable", exam.format, "stream", stream) and len(objects(stream)) == len(
        stream
    )
    return not (has_its_shape and constraints.stream_is_even(event))


def check(exam: Exam) -> Iterator[Fault]:
    """Finds replies that differ from the stream that they came in, and streams that the upgrade cannot read."""
    malformed = []
    # In the older formats the schema of the whole row covers the stream; in the newer nothing reads it.
    if not exam.format.upgrade_wants_exact_rows and not exam.format.checks_lifecycles:
        replies = (row for row in exam.suspects if exam.kinds[row] in ("assistant/message", "assistant/attempt"))
        malformed = [row for row in replies if _is_malformed(exam, row)]
    for row in malformed:
        fix = Fix.lossy(
            tr("Emptied it."),
            partial(_emptied, exam, row),
            tr("the stream, a timed copy of the reply; the reply stays"),
        )
        yield Fault(row, tr("a reply's stream is malformed"), exam.impact_once_checked, fix)
    for row, member in exam.attempts.unlike_their_stream.items():
        if row not in malformed:
            summary = tr("Kept the reply as it is, and its stream as an earlier attempt.")
            detail = tr("a reply's {member} differs from the stream that it came in", member=tr(_MEMBERS[member]))
            yield Fault(row, detail, exam.impact_once_checked, Fix.safe(summary, partial(_kept_as_attempt, exam, row)))


RULE = Rule(
    id="stream-mismatch",
    stage=stages.REFERENCES,
    kind="safe or opt-in",
    cause="A reply differs from the stream that it came in, usually after an edit by hand. The upgrade refuses that.",
    fix_help="Keeps the reply, and keeps the stream as an earlier attempt. A malformed stream is emptied on request.",
    loses="A malformed stream, which is a timed copy of the reply.",
    errors=("disagrees with its embedded stream", "invalid embedded stream"),
    check=check,
    after=[chunk_provenance.RULE],
)
