"""Judges what the model sees after a tangle was repaired. A view is the markers of one session, in order.

The right result is a session for each writer, which shows what is left of the log as that writer knew it.
With several writers there are three excuses. They excuse only which session a message is in: even then none may be
lost, shown twice or out of its writer's order. Unless the doctor says that it guessed, each writer's conversation must
also be whole in one session.
"""

from itertools import combinations, permutations
from typing import NamedTuple

from tests.helpers.logs import content
from tests.helpers.writers import Frame, markers_in, surface

GUESSED = "excused: the doctor says that the split is a guess"
INDISTINCT = "excused: lost rows hide where the writers parted"
NO_CONTEST = "excused: merged writers whose messages do not compete for seqs"


class Verdict(NamedTuple):
    failure: str | None = None
    excuse: str | None = None


class Message(NamedTuple):
    marker: str
    frame: Frame
    seq: int
    rank: float  # its place in the conversation; a summary stands where the messages that it covers stood
    covers: tuple["Message", ...] = ()

    def all_covered(self):
        """Also what earlier summaries among them covered."""
        return [deeper for covered in self.covers for deeper in (covered, *covered.all_covered())]


def _messages(writer):
    """Every marked message of the log as the writer knew it."""
    by_seq, events = {}, []
    for frame in writer.frames:
        for event in frame.events:
            for marker in markers_in(content(event)) if "surfaceOp" in event else ():
                seq = event["seq"]
                if event["surfaceOp"] == "append":
                    by_seq[seq] = Message(marker, frame, seq, seq)
                else:
                    nodes = [node["seq"] for node in surface(events) if node["seq"] in event["sourceEventSeqs"]]
                    covers = tuple(by_seq[node] for node in nodes if node in by_seq)
                    by_seq[seq] = Message(marker, frame, seq, nodes[-1] + 0.5, covers)
            events.append(event)
    return list(by_seq.values())


class Line:
    """What is left of the log as one writer knew it."""

    def __init__(self, writer, surviving_frames):
        self.name, self.frames = writer.name, writer.frames
        self.surviving_frames = [frame for frame in writer.frames if frame in surviving_frames]
        self.messages = {message.marker: message for message in _messages(writer)}
        self.surviving = [message for message in self.messages.values() if message.frame in surviving_frames]
        self.hidden = {covered.marker for message in self.surviving for covered in message.covers}
        # What a lost summary covered may show or not, if a later summary has covered the lost one.
        summarised = {covered.marker for message in self.surviving for covered in message.all_covered()}
        # A lost message may show too, since the inbox or a stream can hold a copy. It is just not required.
        self.required = [message.marker for message in self.surviving if message.marker not in summarised]

    def disorder(self, view):
        """The first two messages of this line that the view has the wrong way round."""
        shown = [self.messages[marker] for marker in view if marker in self.messages]
        placed = [message for message in shown if self._has_a_place(message)]
        return next(((a.marker, b.marker) for a, b in combinations(placed, 2) if a.rank > b.rank), None)

    def _has_a_place(self, message):
        """A summary with nothing left to replace can only be appended."""
        return not message.covers or any(covered in self.surviving for covered in message.covers)

    def complaints(self, view):
        found = [f"shows {marker} of another writer" for marker in view if marker not in self.messages]
        found += [f"lacks {marker}" for marker in self.required if marker not in view]
        return found + [f"shows {marker}, which a summary covers" for marker in view if marker in self.hidden]

    def holds_all_of(self, other):
        return all(message.marker in self.messages for message in other.surviving)

    def has_hole_at(self, seq):
        return not any(seq in frame.seqs for frame in self.surviving_frames)


class Pair:
    """Two writers, from the point where they parted."""

    def __init__(self, one, other):
        self._sides = (one, other), (other, one)
        self._first_clash = min(_own_seqs(one, other) & _own_seqs(other, one), default=None)

    def competes(self):
        """Whether some of their rows have the same seq, and neither's messages all come before the other's."""
        one, other = ([message.seq for message in _own_messages(*side)] for side in self._sides)
        if self._first_clash is None or not one or not other:
            return False
        return min(one) <= max(other) and min(other) <= max(one)

    def _looks_shared(self, message, line, other):
        """What comes before the first clash passes for common history, if the other has lost rows of its own there."""
        lost = [frame for frame in other.frames if frame not in other.surviving_frames and frame not in line.frames]
        return message.seq < self._first_clash and any(frame.seqs[0] <= self._first_clash for frame in lost)

    def is_blurred(self):
        return self.competes() and any(
            self._looks_shared(message, *side) for side in self._sides for message in _own_messages(*side)
        )

    def is_mixed_in(self, view):
        """Whether the view holds, of each, a message that the rows prove not to be the other's."""
        return self.competes() and all(
            any(message.marker in view and not self._looks_shared(message, *side) for message in _own_messages(*side))
            for side in self._sides
        )


def _own_seqs(line, other):
    """Closers do not count: a process that only looked at the session leaves the same."""
    own = [frame for frame in line.surviving_frames if frame not in other.frames and not frame.is_resume]
    return {seq for frame in own for seq in frame.seqs}


def _own_messages(line, other):
    return [message for message in line.surviving if message.marker not in other.messages]


def _accounts_for(view, message, lines, guessed):
    """Whether the view shows the message, or another writer's summary that may have covered it.

    A summary goes by seqs. So it also hides a stranger's message that fell into a hole in its range, or that a guess
    put in the place of a message that it cites.
    """
    if message.marker in view:
        return True
    for line in lines:
        for summary in (own for own in line.surviving if own.covers and own.marker in view):
            if message.marker in (covered.marker for covered in summary.all_covered()):
                return True
            if message.marker in line.messages or message.rank > summary.rank:
                continue
            is_cited = any(covered.seq == message.seq for covered in summary.all_covered())
            if line.has_hole_at(message.seq) or (guessed and is_cited):
                return True
    return False


def _flaws_of_one_view(view, lines):
    yield from (f"shows {marker} twice" for marker in view if view.count(marker) > 1)
    for line in lines:
        if swapped := line.disorder(view):
            yield "shows {} before {}".format(*swapped)
        for summary in (message for message in line.surviving if message.marker in view):
            covered = [old.marker for old in summary.all_covered() if old.marker in line.hidden]
            yield from (f"shows {marker} beside its summary" for marker in covered if marker in view)


def _inexcusable(lines, views, guessed):
    """What is wrong however the messages were shared out."""
    if not 1 <= len(views) <= len(lines):
        yield f"{len(views)} sessions, where {len(lines)} wrote"
    for view in views:
        yield from _flaws_of_one_view(view, lines)
    for line in lines:
        for marker in line.required:
            found = [_accounts_for(view, line.messages[marker], lines, guessed) for view in views]
            if not any(found):
                yield f"no session shows {marker}"
            elif not all(found) and all(marker in other.messages for other in lines):
                yield f"a session lacks {marker} of the common history"


def _misfits(lines, views):
    """The complaints under the best way to give each session a writer of its own."""

    def complaints(chosen):
        pairs = zip(chosen, views, strict=True)
        found = [f"{line.name}'s session {what}" for line, view in pairs for what in line.complaints(view)]
        homeless = [line for line in lines if not any(other.holds_all_of(line) for other in chosen)]
        return [f"{line.name} has no session" for line in homeless] + found

    return min(map(complaints, permutations(lines, len(views))), key=len)


def _excuse_from_the_rows(lines, views):
    pairs = [Pair(*two) for two in combinations(lines, 2)]
    if any(pair.is_mixed_in(view) for pair in pairs for view in views):
        return None
    for line in lines:
        required = [line.messages[marker] for marker in line.required]
        if not any(all(_accounts_for(view, message, lines, guessed=False) for message in required) for view in views):
            return None
    if any(pair.is_blurred() for pair in pairs):
        return INDISTINCT
    return None if all(pair.competes() for pair in pairs) else NO_CONTEST


def _verdict(lines, views, guessed):
    if failure := next(_inexcusable(lines, views, guessed), None):
        return Verdict(failure)
    misfits = _misfits(lines, views)
    if not misfits:
        return Verdict()
    if excuse := _excuse_from_the_rows(lines, views):
        return Verdict(excuse=excuse)
    if guessed and len(lines) > 1:
        return Verdict(excuse=GUESSED)
    return Verdict("; ".join(misfits[:3]))


def judge(tangle, views, *, guessed=False):
    """A frame with one wrong bit may have been recovered or not, so the kindest reading counts."""
    sound = {stored.frame for stored in tangle.file if not stored.damage}
    flipped = [stored.frame for stored in tangle.file if stored.damage == "bit"]
    verdicts = []
    for number in range(len(flipped), -1, -1):
        for recovered in combinations(flipped, number):
            lines = [Line(writer, sound.union(recovered)) for writer in tangle.writers]
            verdicts.append(_verdict(lines, views, guessed))
    return min(verdicts, key=lambda verdict: (verdict.failure is not None, verdict.excuse is not None))
