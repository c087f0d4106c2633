from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._edit.edits import Edit, Rebuild
from sessiondoctor._formats.events import seq_key
from sessiondoctor._language import tr
from sessiondoctor._replay.rows import NO_SEQ
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.numbering import bad_line
from sessiondoctor._rules.numbering._impact import break_at
from sessiondoctor._rules.numbering._overlaps import log_of
from sessiondoctor._rules.numbering._writers import writers_of
from sessiondoctor._rules.rule import Rule, Stage


def _holders(exam: Exam) -> dict[int, list[int]]:
    """For each seq, the rows that have it."""
    holders = defaultdict(list)
    for row, first in enumerate(exam.seqs):
        for seq in range(first, exam.seq_after(row)):
            holders[seq].append(row)
    return dict(holders)


def _loose_ends(exam: Exam) -> Counter[int]:
    """The seqs at which a run of rows starts or stops."""
    jumps = [row for row in range(1, len(exam.seqs)) if exam.seqs[row] != exam.seq_after(row - 1)]
    starts = (exam.seqs[row] for row in jumps)
    return Counter([*starts, *(exam.seq_after(row - 1) for row in jumps)])


def _has_strayed(exam: Exam, row: int, expected: int) -> bool:
    """Whether a row that sits in a gap of its own size has the right seq all the same, and only the wrong place."""
    holders, seq = exam.shared(_holders), exam.seqs[row]
    is_a_copy = any(other != row and exam.log.lines[other] == exam.log.lines[row] for other in holders[seq])
    own_ends = Counter([seq, exam.seq_after(row), expected, expected + exam.width(row)])
    fits_elsewhere = any(exam.shared(_loose_ends)[end] > own_ends[end] for end in (seq, exam.seq_after(row)))
    return expected in holders or is_a_copy or fits_elsewhere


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
    return [Rebuild(replace(exam.log, lines=lines))]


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
    stage=Stage.NUMBERING,
    kind="safe",
    cause="Rows are out of order, or one has the wrong number (`seq`).",
    cure="Sorts or renumbers them.",
    errors=("seq gap",),
    check=check,
    after=[bad_line.RULE],
)
