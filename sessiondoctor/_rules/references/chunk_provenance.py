from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit, Replace
from sessiondoctor._formats.vocabulary import CHUNKS, ENDS_AN_ATTEMPT
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import Missing
from sessiondoctor._rules.references import broken_record
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam


def _citing_last_attempt(exam: Exam, row: int) -> list[Edit]:
    chunks = (at for at in exam.attempts.chunk_rows.get(row, ()) if exam.kinds[at] in CHUNKS)
    cited = [seq for at in chunks for seq in range(exam.seqs[at], exam.seq_after(at))]
    return [Replace(row, exam.log.event(row) | {"sourceEventSeqs": cited})]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds citations and fork boundaries that the upgrade cannot follow when it folds chunks into their reply."""
    summary, impact = tr("Gave each reply the chunks of its last attempt."), exam.impact_once_checked
    for row in exam.attempts.miscited:
        # A replacement cites the messages that it replaces, and must go on doing so.
        build = None if row in exam.surface.replacing else partial(_citing_last_attempt, exam, row)
        detail = tr("a reply does not cite exactly the chunks of its last attempt")
        missing = Missing.event(exam.log, exam.last_before(row, "step/start"), row, *CHUNKS, *ENDS_AN_ATTEMPT)
        yield Fault(row, detail, impact, Fix.by_migration(summary, build), missing=missing)
    for row in exam.attempts.citing_chunks:
        detail = tr("{kind} cites a chunk, which the upgrade folds away", kind=exam.kinds[row])
        yield Fault(row, detail, impact, Fix.by_migration(summary))
    for row in exam.attempts.cut_by_fork:
        yield Fault(row, tr("the inherited history ends in the middle of a reply"), impact, Fix.by_migration(summary))


RULE = Rule(
    id="chunk-provenance",
    stage=stages.REFERENCES,
    kind="migrate",
    cause="A reply cites a wrong row, or the chunks of several attempts.",
    fix_help="Gives it the chunks of its last attempt.",
    errors=("not one complete ordered attempt", "complete v1 chunk attempt"),
    check=check,
    after=[broken_record.RULE],
)
