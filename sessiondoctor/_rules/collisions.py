"""Decides what to do where seqs jump back: two writers, or one frame written twice."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._edit import Edit, Rebuild, renumbered
from sessiondoctor._fork import fork
from sessiondoctor._formats import citations, streams
from sessiondoctor._formats.builders import INTERRUPTED_ID, MINTED_ID, digest, is_repair_result
from sessiondoctor._formats.messages import answered_id, message_of
from sessiondoctor._formats.references import Renumbering
from sessiondoctor._formats.vocabulary import PACKED, message_types
from sessiondoctor._log import MALFORMED, Json, Log, dig
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import Issue, plural

_BOUNDARIES = ("turn/start", "turn/end", "step/start", "step/end")


def _events(exam: Exam, row: int) -> list[Json]:
    event = exam.log.event(row)
    try:
        return list(streams.unpacked(event)) if exam.kinds[row] in PACKED else [event]
    except MALFORMED:
        return [event]


def _end_of(exam: Exam, row: int) -> int:
    return exam.seqs[row] + exam.width(row)


def _run_from(exam: Exam, first: int) -> range:
    stop = first + 1
    while stop < len(exam.seqs) and exam.seqs[stop] == _end_of(exam, stop - 1):
        stop += 1
    return range(first, stop)


def _without(exam: Exam, rows: range) -> Log:
    return exam.log.only([*range(rows.start), *range(rows.stop, len(exam.seqs))])


def _without_repeats(exam: Exam, earlier: range, later: range) -> tuple[Log, int]:
    """Trim from the later run the events that the earlier one holds too, however either is packed."""
    reached = _end_of(exam, earlier[-1])
    written = {event.get("seq"): event for row in earlier for event in _events(exam, row)}
    stop, remainder = later.start, []
    while stop < later.stop and exam.seqs[stop] < reached:
        events = _events(exam, stop)
        overlap = reached - exam.seqs[stop]
        if any(written.get(event.get("seq")) != event for event in events[:overlap]):
            break
        stop, remainder = stop + 1, [dumps(event) for event in events[overlap:]]
    log = _without(exam, range(later.start, stop))
    origins = list(log.origins)
    log.lines[later.start : later.start] = remainder
    origins[later.start : later.start] = [exam.log.origins[stop - 1]] * len(remainder)
    return replace(log, origins=origins), stop - later.start


def _is_synthetic(exam: Exam, rows: range) -> bool:
    """Only what dsh writes by itself when it opens a session: closers for an open turn, and a resume marker."""

    def synthetic(event: Json) -> bool:
        match event.get("type"):
            case "session/end-seed":
                return not dig(event, "data", "inherited")
            case "turn/end":
                return bool(dig(event, "data", "reason", "kind") == "interrupted")
            case kind:
                return kind == "step/end" or (kind == "tool/result" and is_repair_result(event))

    return all(synthetic(exam.log.event(row)) for row in rows)


def _milestones(exam: Exam, rows: range) -> set[bytes]:
    """What can happen only once in a session."""
    events = (exam.log.event(row) for row in rows if exam.kinds[row] in (*_BOUNDARIES, "tool/result"))
    return {
        dumps([event["type"], dig(event, "data", "turn"), dig(event, "data", "step"), answered_id(event)])
        for event in events
        if isinstance(event.get("data"), dict) and not isinstance(event.get("surfaceOp"), dict)
    }


def _added_by_repairs(exam: Exam, before: int) -> list[int]:
    added = []
    for row in range(before):
        line, turn = exam.log.lines[row], exam.turns.at(row)
        if exam.kinds[row] == "tool/result":
            if INTERRUPTED_ID.encode() in line and turn and turn.ending != "interrupted":
                added.append(row)
        elif exam.kinds[row] in ("system/message", "assistant/message") and MINTED_ID.encode() in line:
            added += [row] * str(message_of(exam.log.event(row)).get("id")).startswith(MINTED_ID)
    return added


def _cites_strangely(exam: Exam, earlier: range, later: range) -> bool:
    """Whether the later run's replacements miss the messages of the rows before the overlap."""
    messages = message_types(exam.version)
    for row in exam.surface.replacing.intersection(later):
        for _, seq in citations.spans(exam.log.event(row).get("sourceEventSeqs")):
            cited = bisect_right(exam.seqs, seq, hi=earlier.start) - 1
            if seq < exam.seqs[earlier.start] and exam.kinds[cited] not in messages:
                return True
    return False


def _shifted(exam: Exam, row: int, expected: int) -> Iterator[Edit]:
    """Renumber what a writer appended who had not seen the last rows that were put into the log."""
    behind = expected - exam.seqs[row]
    unseen = _added_by_repairs(exam, row)[-behind:]
    moves = Renumbering()
    old = new = 0
    for added in unseen if len(unseen) == behind else ():
        moves.add(old, new, exam.seqs[added] - new)
        old, new = old + exam.seqs[added] - new, exam.seqs[added] + 1
    moves.add(old, new, exam.seqs[row] - old)
    moves.add(exam.seqs[row], expected, 2**53)
    lines = exam.log.lines[:row]
    for later in range(row, len(exam.seqs)):
        lines.append(dumps(renumbered(exam.log.event(later), exam.version, exam.seqs[later] + behind, moves)))
    yield Rebuild(replace(exam.log, lines=lines))


def _split(exam: Exam, earlier: range, later: range) -> Iterator[Edit]:
    """Give each run of rows to the branch that it continues. The session keeps the one that was written last."""
    branches = [list(range(earlier.stop)), [*range(earlier.start), *later]]
    row = later.stop
    while row < len(exam.seqs):
        run = _run_from(exam, row)
        branches.sort(key=lambda rows: (_end_of(exam, rows[-1]) == exam.seqs[row], rows[-1]))
        branches[1] += run
        row = run.stop
    other, kept = (exam.log.only(rows) for rows in branches)
    header = exam.log.header
    branch_id = f"{header['id']}-branch-{digest(exam.log.lines[earlier[-1]].hex())[:8]}"
    yield Rebuild(kept, fork(other, branch_id, header["createdAt"]))


def resolve(exam: Exam, row: int, expected: int) -> Issue:
    """The caller supplies the impact."""
    seq = exam.seqs[row]
    earlier = range(max(bisect_right(exam.seqs, seq, hi=row) - 1, 0), row)
    later = _run_from(exam, row)
    detail = f"seq {seq} comes again where {expected} should follow"

    def dropping(log: Log, rows: int, what: str) -> Issue:
        return Issue("seq-collision", row, detail, None, [Rebuild(log)], f"Removed {plural(rows, 'row')} {what}.")

    trimmed, repeats = _without_repeats(exam, earlier, later)
    if repeats:
        return dropping(trimmed, repeats, "written twice")
    stale = "that a second dsh process had written by itself"
    if _is_synthetic(exam, later) and exam.seqs[later.stop : later.stop + 1] in ([], [expected]):
        return dropping(_without(exam, later), len(later), stale)
    if _is_synthetic(exam, earlier) and not _cites_strangely(exam, earlier, later):
        return dropping(_without(exam, earlier), len(earlier), stale)
    if _milestones(exam, earlier).isdisjoint(_milestones(exam, later)):
        cure = "Kept the rows on both sides, and renumbered the later ones."
        return Issue("seq-collision", row, detail, None, _shifted(exam, row, expected), cure)
    detail = f"two dsh processes each went on with the conversation from seq {seq}"
    if not exam.around.in_store:
        return Issue("two-branches", row, detail, None, advice="In its dsh home, fix can make two sessions of it.")
    loses = "nothing, but one of the two conversations becomes a session of its own"
    cure = "Kept the branch that was written last, and made a new session of the other."
    return Issue("two-branches", row, detail, None, _split(exam, earlier, later), cure, loses)
