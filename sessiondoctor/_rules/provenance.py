"""Checks that each reply agrees with the stream that it came in, which an upgrade insists on."""

from collections.abc import Iterator

from sessiondoctor._edit import Edit, Insert, Replace
from sessiondoctor._formats import constraints, schemas
from sessiondoctor._formats.builders import detach_stream
from sessiondoctor._formats.vocabulary import CHUNKS, NEWEST
from sessiondoctor._log import dig, objects
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import Issue


def _citing_last_attempt(exam: Exam, row: int) -> Iterator[Edit]:
    first, last = exam.attempts.chunk_rows.get(row, (0, -1))
    chunks = (at for at in range(first, last + 1) if exam.kinds[at] in CHUNKS)
    cited = [seq for at in chunks for seq in range(exam.seqs[at], exam.seqs[at] + exam.width(at))]
    yield Replace(row, exam.log.event(row) | {"sourceEventSeqs": cited})


def chunk_provenance(exam: Exam) -> Iterator[Issue]:
    for row, detail, _ in exam.breaches.get("chunk-provenance", ()):
        miscited = exam.kinds[row] == "assistant/message" and "cite" in detail and row not in exam.surface.replacing
        edits = _citing_last_attempt(exam, row) if miscited else None
        cure = "Gave each reply the chunks of its last attempt."
        yield Issue("chunk-provenance", row, detail, exam.audited, edits, cure, migrate=True)


def _detached(exam: Exam, row: int, *, keep: bool) -> Iterator[Edit]:
    event = exam.log.event(row)
    data = event["data"]
    if keep and exam.version >= 2:
        # The reply keeps the usage, which would otherwise be counted twice.
        stream = [entry for entry in data["stream"] if dig(entry, "chunk", "type") != "usage"]
        yield Insert(
            row, {"type": "assistant/attempt", "data": {"turn": data["turn"], "step": data["step"], "stream": stream}}
        )
    detach_stream(event, exam.version)
    yield Replace(row, event)


def _is_malformed(exam: Exam, row: int) -> bool:
    event = exam.log.event(row)
    stream = dig(event, "data", "stream")
    if exam.version != 3 or not isinstance(stream, list):
        return False
    sound = schemas.conforms("upgradable", 3, "stream", stream) and len(objects(stream)) == len(stream)
    return not (sound and constraints.stream_is_even(event))


def stream_mismatches(exam: Exam) -> Iterator[Issue]:
    replies = (row for row in exam.suspects if exam.kinds[row] in ("assistant/message", "assistant/attempt"))
    malformed = [row for row in replies if _is_malformed(exam, row)]
    for row in malformed:
        edits, loses = _detached(exam, row, keep=False), "the stream, a timed copy of the reply; the reply stays"
        yield Issue("stream-mismatch", row, "a reply's stream is malformed", exam.audited, edits, "Emptied it.", loses)
    for row, detail, _ in exam.breaches.get("stream-mismatch", ()) if exam.version < NEWEST else ():
        if row not in malformed:
            cure = "Kept the reply as it is, and its stream as an earlier attempt."
            yield Issue("stream-mismatch", row, detail, exam.audited, _detached(exam, row, keep=True), cure)
