"""Checks that every line is an event and that seqs run on from 0. Until they do, no reference can be trusted."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._edit import Edit, Insert, Rebuild, seq_key
from sessiondoctor._formats.builders import inbox_cancellation
from sessiondoctor._formats.vocabulary import INBOX, NEWEST
from sessiondoctor._log import count, dig
from sessiondoctor._replay.inbox import Inbox
from sessiondoctor._replay.rows import Rows
from sessiondoctor._rules import collisions
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import FOLLOW_UPS, HARMLESS, LOSES_HISTORY, NO_OPEN, Impact, Issue, plural


def _impact(exam: Exam, row: int) -> Impact:
    """dsh refuses a break that a `turn/end` follows. Otherwise plain readers and upgrades drop the rest in silence."""
    if "turn/end" in exam.kinds[row:]:
        return NO_OPEN
    if not exam.around.compressed:
        return LOSES_HISTORY
    return NO_OPEN | (LOSES_HISTORY if exam.version < NEWEST else HARMLESS)


def bad_lines(exam: Exam) -> Iterator[Issue]:
    if exam.bad_lines:
        bad = set(exam.bad_lines)
        kept = exam.log.only([row for row in range(len(exam.kinds)) if row not in bad])
        lines = plural(len(bad), "line")
        yield Issue(
            "bad-line",
            exam.bad_lines[0],
            "the line is not a JSON object" + (f", nor are {len(bad) - 1:,} later ones" if len(bad) > 1 else ""),
            _impact(exam, exam.bad_lines[0]),
            [Rebuild(kept)],
            f"Removed {lines} that could not be read.",
            loses=f"the text of {lines}",
            blocks=True,
            unlocks=FOLLOW_UPS | {"seq-hole"},
        )


def _sorted_rows(exam: Exam) -> list[int] | None:
    """The order in which the rows are dense, if they are only shuffled."""
    order = sorted(range(len(exam.seqs)), key=exam.seqs.__getitem__)
    expected = 0
    for row in order:
        if exam.seqs[row] != expected:
            return None
        expected += exam.width(row)
    return order


def _with_seq(exam: Exam, row: int, seq: int) -> Iterator[Edit]:
    lines = list(exam.log.lines)
    lines[row] = dumps(exam.log.event(row) | {seq_key(exam.kinds[row]): seq})
    yield Rebuild(replace(exam.log, lines=lines))


def _break(exam: Exam, row: int, expected: int) -> Issue | None:
    """The issue at a row whose seq is not the next one, unless rows are simply missing before it."""
    seq = exam.seqs[row]
    if exam.log.lines[row] == exam.log.header_line:
        rest = exam.log.only([other for other in range(len(exam.seqs)) if other != row])
        return Issue("seq-collision", row, "the header is repeated", None, [Rebuild(rest)], "Removed the copy.")
    if seq < 0 or exam.seqs[row + 1 : row + 2] == [expected + exam.width(row)]:
        detail = f"the row should have seq {expected}"
        return Issue("misnumbered-row", row, detail, None, _with_seq(exam, row, expected), "Renumbered the row.")
    return collisions.resolve(exam, row, expected) if seq < expected else None


def _lost_turns(exam: Exam, row: int) -> str:
    before = exam.turns.at(row - 1)
    first = 1 if before is None else before.number + (before.end_row is not None and before.end_row < row)
    last = first
    for later in range(row, len(exam.kinds)):
        if turn := count(dig(exam.log.event(later), "data", "turn")):
            last = max(first, turn - (exam.kinds[later] == "turn/start"))
            break
    return f"turn {first}" if first == last else f"turns {first} to {last}"


def _settle_inbox(exam: Exam, holes: set[int]) -> Iterator[Edit]:
    """Cancel the prompts whose removal from the queue was lost, or dsh would run them a second time."""
    scratch = Rows(exam.log)  # takes this trial's breaches
    scratch.seqs = exam.seqs
    inbox = Inbox(scratch)
    splices = {row: exam.log.event(row) for row in exam.of_kind(INBOX)}
    rows = list(splices)
    for row in sorted({*holes, *splices}):
        for target, queue in inbox.queues.items() if row in holes else ():
            later = (splices[at]["data"] for at in rows[bisect_right(rows, row - 1) :])
            after = next((data for data in later if dig(data, "target") == target), None)
            needed = (count(dig(after, "start")) or 0) + (count(dig(after, "removedCount")) or 0)
            if len(queue) > needed:
                yield Insert(row, inbox_cancellation(target, len(queue) - needed))
                del queue[: len(queue) - needed]
        if row in splices and isinstance(splices[row].get("data"), dict):
            inbox.splice(row, splices[row], splices[row]["data"])


def seqs(exam: Exam) -> Iterator[Issue]:
    if exam.dense:
        return
    order = _sorted_rows(exam)
    holes: dict[int, int] = {}
    expected = 0
    for row, seq in enumerate(exam.seqs):
        if seq != expected:
            if order:
                edits = [Rebuild(exam.log.only(order))]
                issue = Issue("misnumbered-row", row, "rows are out of order", None, edits, "Put them in order.")
            elif found := _break(exam, row, expected):
                issue = found
            else:
                holes[row] = seq - expected
                expected = seq + exam.width(row)
                continue
            yield replace(issue, impact=_impact(exam, row), blocks=True)
            return
        expected += exam.width(row)
    edits_for_all: Iterator[Edit] = _settle_inbox(exam, set(holes))
    for row, lost in holes.items():
        turns = _lost_turns(exam, row)
        yield Issue(
            "seq-hole",
            row,
            f"{plural(lost, 'event')} of {turns} {'is' if lost == 1 else 'are'} missing",
            _impact(exam, row),
            edits_for_all,
            f"Joined both sides of the gap. What is missing of {turns} stays lost.",
            loses=f"nothing more, but it cannot bring back what is missing of {turns}",
            blocks=True,
            unlocks=FOLLOW_UPS,
        )
