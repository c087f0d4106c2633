from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit, Rebuild
from sessiondoctor._language import tr
from sessiondoctor._replay.rows import NO_SEQ
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.numbering import misnumbered_row
from sessiondoctor._rules.numbering._impact import break_at, jumps_forward
from sessiondoctor._rules.numbering._merge import merge_asides
from sessiondoctor._rules.numbering._overlaps import Piece, log_of
from sessiondoctor._rules.numbering._writers import Writers, writers_of
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _repeated_headers(exam: Exam) -> Iterator[Fault]:
    log = exam.log
    kept = [row for row, line in enumerate(log.lines) if line != log.header_line]
    fix = Fix.safe(tr("Removed the copy."), lambda: [Rebuild(log.only(kept))])
    for row in sorted(set(range(len(log.lines))).difference(kept)):
        yield break_at(exam, row, tr("the header is repeated"), fix)


def _collision(exam: Exam, piece: Piece, fix: Fix) -> Fault:
    return break_at(
        exam, piece.rows(exam)[0], tr("more than one event has the number {number}", number=piece.start), fix
    )


def _surplus(exam: Exam, writers: Writers) -> Iterator[Fault]:
    def without_surplus() -> list[Edit]:
        kept = {node.piece for conversation in writers.conversations for node in conversation if node.parent}
        return [Rebuild(log_of(exam, sorted(kept)))]

    for piece in writers.repeats:
        summary = tr("Removed {rows} written twice.", rows=plural(len(piece.rows(exam)), "row"))
        yield _collision(exam, piece, Fix.safe(summary, without_surplus))
    for side_path in writers.stale:
        rows = plural(sum(len(piece.rows(exam)) for piece in side_path.pieces), "row")
        summary = tr("Removed {rows} that a second dsh process had written by itself.", rows=rows)
        yield _collision(exam, side_path.pieces[0], Fix.safe(summary, without_surplus))


def check(exam: Exam) -> Iterator[Fault]:
    """Finds seqs that come again, where all the rows still belong to one conversation."""
    if not exam.dense and NO_SEQ in exam.seqs:
        yield from _repeated_headers(exam)
    elif (writers := writers_of(exam)) is None:
        return
    elif writers.has_surplus:
        yield from _surplus(exam, writers)
    elif len(writers.conversations) == 1:
        fix = Fix.safe(
            tr("Kept the rows on both sides, and renumbered the later ones."),
            partial(merge_asides, exam, writers),
        )
        for aside in writers.asides:
            yield _collision(exam, aside.pieces[0], fix)


RULE = Rule(
    id="seq-collision",
    stage=stages.NUMBERING,
    kind="safe",
    cause=(
        "Event numbers jump back: a second dsh process wrote to the log, a frame was written twice, or an "
        "old dsh went on appending after a repair. If no `turn/end` follows, an upgrade drops the rest "
        "without a warning."
    ),
    fix_help=(
        "Drops the rows that are repeats or that dsh wrote by itself. If both sides are real, renumbers the later."
    ),
    errors=("seq gap", "complete frame contains a torn JSONL record"),
    is_the_usual_cause=True,
    is_ruled_out_by=jumps_forward,
    openings=("complete frame con", "corrupt session log: seq"),
    check=check,
    after=[misnumbered_row.RULE],
)
