from collections import Counter
from collections.abc import Iterator
from functools import partial

from msgspec import structs

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._edit.edits import Edit, Rebuild
from sessiondoctor._formats.events import seq_key
from sessiondoctor._language import tr
from sessiondoctor._replay.rows import NO_SEQ
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.numbering import bad_line
from sessiondoctor._rules.numbering._impact import break_at
from sessiondoctor._rules.numbering._overlaps import log_of
from sessiondoctor._rules.numbering._writers import writers_of
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam


def _held_seqs(exam: Exam) -> set[int]:
    return {seq for row, first in enumerate(exam.seqs) for seq in range(first, exam.seq_after(row))}


def _copies(exam: Exam) -> Counter[bytes]:
    return Counter(exam.log.lines)


def _fills_a_gap(exam: Exam, row: int) -> bool:
    """True if the row would close the gap between its neighbours, given another seq."""
    expected = exam.seq_after(row - 1) if row else 0
    return exam.seqs[row] != expected and exam.seqs[row + 1 : row + 2] == [expected + exam.width(row)]


def _loose_ends(exam: Exam) -> Counter[int]:
    """Counts the seqs at which runs start or stop. A single row in a gap is left out, since its seq may be wrong."""
    jumps = [row for row in range(1, len(exam.seqs)) if exam.seqs[row] != exam.seq_after(row - 1)]
    starts = (exam.seqs[row] for row in jumps if not _fills_a_gap(exam, row))
    return Counter([*starts, *(exam.seq_after(row - 1) for row in jumps if not _fills_a_gap(exam, row - 1))])


def _has_strayed(exam: Exam, row: int, expected: int) -> bool:
    """True if a row that fills a gap has the right seq, and is only in the wrong place."""
    is_a_copy = exam.shared(_copies)[exam.log.lines[row]] > 1
    ends_of_the_gap = Counter([expected, expected + exam.width(row)])
    own_ends = exam.seqs[row], exam.seq_after(row)
    fits_elsewhere = any(exam.shared(_loose_ends)[end] > ends_of_the_gap[end] for end in own_ends)
    return expected in exam.shared(_held_seqs) or is_a_copy or fits_elsewhere


def _wrong_seqs(exam: Exam) -> dict[int, int]:
    """The rows that have no seq, or one that both neighbours contradict, with the seq that each should have."""
    wrong, expected = {}, 0
    for row, seq in enumerate(exam.seqs):
        if exam.log.lines[row] == exam.log.header_line:
            continue
        fits_between = seq != expected and exam.seqs[row + 1 : row + 2] == [expected + exam.width(row)]
        if seq == NO_SEQ or (fits_between and not _has_strayed(exam, row, expected)):
            seq = wrong[row] = expected
        expected = seq + exam.width(row)
    return wrong


def _with_seqs(exam: Exam, seqs: dict[int, int]) -> list[Edit]:
    lines = list(exam.log.lines)
    for row, seq in seqs.items():
        lines[row] = dumps(exam.log.event(row) | {seq_key(exam.kinds[row]): seq})
    return [Rebuild(structs.replace(exam.log, lines=lines))]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds single rows with the wrong seq, and one writer's rows that are out of order."""
    if exam.dense:
        return
    if wrong := _wrong_seqs(exam):
        fix = Fix.safe(tr("Renumbered the row."), partial(_with_seqs, exam, wrong))
        for row, number in wrong.items():
            yield break_at(exam, row, tr("an event has the wrong number; it should be {number}", number=number), fix)
        return
    writers = writers_of(exam)
    if writers and not writers.has_surplus and not writers.asides and len(writers.conversations) == 1:
        pieces = [node.piece for node in writers.conversations[0] if node.parent]
        row = next(row for row in range(1, len(exam.seqs)) if exam.seqs[row] < exam.seq_after(row - 1))
        fix = Fix.safe(tr("Put them in order."), lambda: [Rebuild(log_of(exam, pieces))])
        yield break_at(exam, row, tr("rows are out of order"), fix)


RULE = Rule(
    id="misnumbered-row",
    stage=stages.NUMBERING,
    kind="safe",
    cause="Rows are out of order, or one has the wrong number (`seq`).",
    fix_help="Sorts or renumbers them.",
    errors=("seq gap",),
    check=check,
    after=[bad_line.RULE],
)
