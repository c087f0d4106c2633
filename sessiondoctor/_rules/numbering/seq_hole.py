from collections.abc import Collection, Iterator
from typing import Any

from msgspec import structs

from sessiondoctor._codec.values import Json, count, dig
from sessiondoctor._edit.edits import Drop, Edit, Insert
from sessiondoctor._formats import citations
from sessiondoctor._formats.builders import inbox_cancellation
from sessiondoctor._formats.vocabulary import INBOX, SHADOWING
from sessiondoctor._language import tr
from sessiondoctor._replay.inbox import Inbox
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import UNKNOWN_EVENTS, Gap, Missing
from sessiondoctor._rules.numbering import two_branches
from sessiondoctor._rules.numbering._impact import break_at, jumps_back
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.fixes import covering
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural, turns_from


def _holes(exam: Exam) -> dict[int, int]:
    """For each row that comes after a hole, how many events are missing."""
    expected = [0, *map(exam.seq_after, range(len(exam.seqs)))]
    return {row: seq - expected[row] for row, seq in enumerate(exam.seqs) if seq > expected[row]}


def _lost_turns(exam: Exam, row: int) -> str:
    before = exam.turns.at(row - 1)
    first = 1 if before is None else before.number
    if before is not None and before.end_row is not None and before.end_row < row:
        first += 1
    last = first
    for later in range(row, len(exam.kinds)):
        if turn := count(dig(exam.log.event(later), "data", "turn")):
            last = max(first, turn - 1 if exam.kinds[later] == "turn/start" else turn)
            break
    return turns_from(first, last)


def _still_needed(splices: dict[int, Json], hole: int, target: str) -> int:
    """How many waiting prompts the next change to this queue counts on."""
    for row, data in splices.items():
        if row >= hole and data.get("target") == target:
            return (count(data.get("start")) or 0) + (count(data.get("removedCount")) or 0)
    return 0


def _settled_inbox(exam: Exam, holes: Collection[int]) -> Iterator[Edit]:
    """Cancels the prompts whose removal from the queue was lost, or dsh would run them a second time."""
    inbox = Inbox()
    payloads = ((row, exam.log.event(row).get("data")) for row in exam.of_kind(INBOX))
    splices = {row: data for row, data in payloads if isinstance(data, dict)}
    for row in sorted({*holes, *splices}):
        for target, queue in inbox.queues.items():
            if row in holes and queue and (surplus := len(queue) - _still_needed(splices, row, target)) > 0:
                yield Insert(row, inbox_cancellation(target, surplus))
                del queue[:surplus]
        if row in splices:
            inbox.splice(row, {}, splices[row])


def _is_lost(exam: Exam, seq: Any) -> bool:
    number = count(seq)
    return number is not None and number < exam.seqs[-1] and exam.row_of(number) is None


def _cites(exam: Exam, row: int, node: int) -> bool:
    event = exam.log.event(row)
    cited = dig(event, "data", "shadowedSeqs") if event["type"] in SHADOWING else event.get("sourceEventSeqs")
    return any(first <= exam.seqs[node] <= last for first, last in citations.spans(cited))


def _narrowed_replacements(exam: Exam) -> Iterator[Edit]:
    """Shrinks each range that has lost an end to the messages that are left of it. No range grows."""
    for row, nodes in exam.surface.cited_spans.items():
        event = exam.log.event(row)
        ends = dig(event, "data", "shadowedRange") if event["type"] in SHADOWING else event["surfaceOp"]
        if isinstance(ends, dict) and any(_is_lost(exam, seq) for seq in ends.values()):
            yield from covering(exam, row, nodes)
    # A summary with nothing left to cover comes last in the view, not first, so one that starts with it starts late.
    stranded = {row for row, nodes in exam.surface.cited_spans.items() if not nodes}
    for row, nodes in exam.surface.spans.items():
        if nodes[0] in stranded and (
            earlier := [at for at in exam.surface.nodes if at < nodes[0] and _cites(exam, row, at)]
        ):
            yield from covering(exam, row, earlier + nodes)


def _idle_offloads(exam: Exam) -> Iterator[Edit]:
    for row in exam.surface.stray_offloads:
        if all(_is_lost(exam, dig(target, "seq")) for target in exam.log.event(row)["data"]["targets"]):
            yield Drop(row)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds the places where seqs jump forward."""
    if exam.dense:
        return
    holes = _holes(exam)

    def joined_up() -> list[Edit]:
        """The editor closes the holes; later rounds tidy what that leaves."""
        return [*_settled_inbox(exam, holes), *_narrowed_replacements(exam), *_idle_offloads(exam)]

    for row, lost in holes.items():
        turns = _lost_turns(exam, row)
        gap = Gap.before_row(exam.log, row, UNKNOWN_EVENTS)
        fix = Fix.guess(
            tr("Joined both sides of the gap. What is missing of {turns} stays lost.", turns=turns),
            joined_up,
            tr("nothing more, but the repair cannot bring back what is missing of {turns}", turns=turns),
            [gap],
        )
        fault = break_at(
            exam, row, tr("the log lacks {events} of {turns}", events=plural(lost, "event"), turns=turns), fix
        )
        missing = Missing.text(gap.line_before, exam.log.origins[row])
        yield structs.replace(fault, missing=missing, means_missing_rows=True, names_its_turns=True)


RULE = Rule(
    id="seq-hole",
    stage=stages.NUMBERING,
    kind="opt-in",
    cause="Event numbers jump forward: rows are gone.",
    fix_help=(
        "Keeps both sides, adds the missing boundaries of turns and steps, drops citations of lost rows, and "
        "answers open calls."
    ),
    loses="Nothing that is still there.",
    errors=("seq gap",),
    is_the_usual_cause=True,
    is_ruled_out_by=jumps_back,
    check=check,
    after=[two_branches.RULE],
)
