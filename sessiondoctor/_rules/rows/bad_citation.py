from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit, Replace
from sessiondoctor._formats import citations
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_OPEN, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import null_step_marker
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import identifier


def _with_sound_citations(exam: Exam, row: int) -> list[Edit]:
    event, own_seq = exam.log.event(row), exam.seqs[row]
    cited = event.pop("sourceEventSeqs")
    spans = [(first, min(last, own_seq - 1)) for first, last in citations.spans(cited) if first < own_seq]
    earlier = sorted(set(citations.expand(spans)))
    # A reply that may cite its chunks may also cite none; any other row cites something or has no such member.
    keeps_member = exam.format.has_chunk_rows if event["type"] == "assistant/message" else bool(earlier)
    if keeps_member:
        event["sourceEventSeqs"] = citations.written([(seq, seq) for seq in earlier], ranges=citations.has_range(cited))
    return [Replace(row, event)]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a `sourceEventSeqs` that is empty, repeats itself, or names later events."""
    subjects = {row: exam.kinds[row] for row in exam.surface.miscited}
    if not exam.format.upgrade_wants_exact_rows:
        for row in exam.unknown:
            if not citations.are_sound(exam.log.event(row).get("sourceEventSeqs", []), exam.seqs[row]):
                subjects[row] = tr("a plugin's row of type {name}", name=identifier(exam.kinds[row]))
    for row, subject in subjects.items():
        fix = Fix.safe(tr("Dropped the bad citations."), partial(_with_sound_citations, exam, row))
        yield Fault(row, tr("{subject} cites events that it cannot cite", subject=subject), NO_OPEN, fix)


RULE = Rule(
    id="bad-citation",
    stage=stages.ROWS,
    kind="safe",
    cause="A row's `sourceEventSeqs` is empty, repeats itself, or names later events.",
    fix_help="Drops the bad citations.",
    errors=("sourceEventSeqs must", "cannot carry sourceEventSeqs", "exceeds its event seq"),
    check=check,
    after=[null_step_marker.RULE],
)
