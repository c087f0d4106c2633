"""Works out what each path in a log's tree is: a real conversation, rows to merge into one, or rows to drop."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from msgspec import Struct

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats import citations
from sessiondoctor._formats.builders import INTERRUPTED_ID, MINTED_ID
from sessiondoctor._formats.events import is_replacement, is_written_on_opening
from sessiondoctor._formats.messages import answered_id
from sessiondoctor._formats.vocabulary import BOUNDARIES, MESSAGES
from sessiondoctor._replay.rows import NO_SEQ
from sessiondoctor._rules.numbering._joins import continues_with_lower_seqs
from sessiondoctor._rules.numbering._overlaps import Piece, join_pieces, runs_in
from sessiondoctor._rules.numbering._readings import NARROW, WIDE, Reading, is_conversation, readings_of
from sessiondoctor._rules.numbering._tree import Node, tree_of
from sessiondoctor._rules.views.exam import Exam

_MANY_RUNS = 12
_UNEXPLAINED_OVERLAP = 8  # events; another tool's repair leaves no mark that we know


class SidePath(Struct, frozen=True):
    """The nodes from a leaf back to the nearest fork, in the order in which they were written."""

    fork: Node
    nodes: list[Node]

    @property
    def pieces(self) -> list[Piece]:
        return [node.piece for node in self.nodes]


class Writers(Struct):
    repeats: list[Piece]  # second copies of events
    stale: list[SidePath]  # what a process wrote by itself on opening the session, before another went on
    asides: list[SidePath]  # rows whose seqs collide with a conversation's, but that fit into it
    conversations: list[list[Node]]  # each from the start of the log; the one that was written last comes first
    is_a_guess: bool = False  # another reading, just as likely, gives the messages to other writers

    @property
    def has_surplus(self) -> bool:
        return bool(self.repeats or self.stale)

    def in_order(self, conversation: list[Node]) -> Iterator[Piece | SidePath]:
        """A conversation's pieces, with each of its asides where the file has it."""
        starting_at = defaultdict(list)
        for aside in self.asides:
            starting_at[aside.fork].append(aside)
        due: list[SidePath] = []
        for node in conversation:
            yield from (aside for aside in due if aside.nodes[0].piece < node.piece)
            due = [aside for aside in due if aside.nodes[0].piece >= node.piece] + starting_at[node]
            if node.parent:
                yield node.piece
        yield from due


def _walk(root: Node) -> list[Node]:
    nodes = [root]
    for node in nodes:
        nodes += node.children
    return nodes


def _side_path_to(leaf: Node) -> SidePath | None:
    nodes = [leaf]
    while (parent := nodes[-1].parent) and len(parent.children) == 1:
        nodes.append(parent)
    return SidePath(parent, nodes[::-1]) if parent else None


def _path_to(leaf: Node) -> list[Node]:
    nodes = [leaf]
    while parent := nodes[-1].parent:
        nodes.append(parent)
    return nodes[::-1]


def _unique_event_key(event: Json) -> bytes | None:
    """A key for an event that can happen only once in a conversation, such as the end of turn 3."""
    kind, data = event.get("type"), event.get("data")
    if str(kind) not in (*BOUNDARIES, "tool/result") or not isinstance(data, dict) or is_replacement(event):
        return None
    return dumps([kind, data.get("turn"), data.get("step"), answered_id(event)])


def _unique_event_counts(exam: Exam) -> Counter[bytes | None]:
    return Counter(_unique_event_key(exam.log.event(row)) for row in exam.of_kind(*BOUNDARIES, "tool/result"))


def _seqs_of_other_rows(exam: Exam) -> set[int]:
    messages = {seq for seq, kind in zip(exam.seqs, exam.kinds, strict=True) if kind in MESSAGES}
    return set(exam.seqs) - messages


def _counts_otherwise(exam: Exam, rival: Node) -> bool:
    """True if the rival's replacements cite rows that are no messages. Its writer never saw a repair's rows."""
    for row in exam.surface.replacing.intersection(range(rival.piece.run.first_row, rival.piece.run.stop_row)):
        for _, seq in citations.spans(exam.log.event(row).get("sourceEventSeqs")):
            if seq < rival.piece.start and seq in exam.shared(_seqs_of_other_rows):
                return True
    return False


def _rivals(side_path: SidePath) -> list[Node]:
    return [child for child in side_path.fork.children if child is not side_path.nodes[0]]


def _events(exam: Exam, side_path: SidePath) -> Iterator[Json]:
    return (exam.log.event(row) for piece in side_path.pieces for row in piece.rows(exam))


def _is_stale(exam: Exam, side_path: SidePath) -> bool:
    """True if the path holds only what dsh writes when it opens a session, and can be dropped."""
    if not all(map(is_written_on_opening, _events(exam, side_path))):
        return False
    return not any(rival.piece > side_path.pieces[0] and _counts_otherwise(exam, rival) for rival in _rivals(side_path))


def was_added_by_a_repair(exam: Exam, row: int) -> bool:
    message_id = str(exam.surface.ids.get(row))
    if exam.kinds[row] == "tool/result":
        turn = exam.turns.at(row)
        return message_id.startswith(INTERRUPTED_ID) and turn is not None and turn.ending != "interrupted"
    return message_id.startswith(MINTED_ID) and exam.kinds[row] != "user/message"


def _rows_added_by_repairs(exam: Exam) -> int:
    return len([row for row in exam.surface.ids if was_added_by_a_repair(exam, row)])


def _is_from_a_plugin(event: Json) -> bool:
    return event.get("type") == "user/message" and dig(event, "data", "source", "kind") != "user"


def _is_an_aside(exam: Exam, side_path: SidePath) -> bool:
    """True if the path can be merged into the conversation that it forks from, since it repeats no part of that."""
    pieces = join_pieces(side_path.pieces)
    if len(pieces) > 1 or pieces[0].start != side_path.fork.piece.stop:
        return False
    said_something = False
    for event in _events(exam, side_path):
        if (key := _unique_event_key(event)) and exam.shared(_unique_event_counts)[key] > 1:
            return False
        said_something = said_something or (is_conversation(event) and not _is_from_a_plugin(event))
    if not said_something:
        return True
    # An old dsh that goes on after a repair repeats the last few seqs, and starts right where the log ended.
    end = pieces[0].run.stop_row
    rival = next((rival for rival in _rivals(side_path) if rival.piece.run.first_row == end), None)
    if rival is None or rival.piece.start != pieces[0].start:
        return False
    is_few = pieces[0].stop - pieces[0].start <= _UNEXPLAINED_OVERLAP + exam.shared(_rows_added_by_repairs)
    return is_few and continues_with_lower_seqs(exam, end)


def _cut_off(leaves: list[Node], is_unwanted: Callable[[SidePath], bool]) -> list[SidePath]:
    """Removes the unwanted side paths from the tree and from `leaves`, and returns them."""
    cut = []
    for leaf in list(leaves):
        if (side_path := _side_path_to(leaf)) and is_unwanted(side_path):
            side_path.fork.children.remove(side_path.nodes[0])
            cut.append(side_path)
    gone = {side_path.nodes[-1] for side_path in cut}
    leaves[:] = [leaf for leaf in leaves if leaf not in gone]
    return cut


def _classify_paths(exam: Exam, reading: Reading) -> Writers:
    nodes = _walk(tree_of(reading))
    repeats = join_pieces(sorted(node.piece._replace(run=run) for node in nodes for run in node.copies[1:]))
    leaves = sorted((node for node in nodes if not node.children), key=lambda node: node.piece, reverse=True)
    stale = _cut_off(leaves, partial(_is_stale, exam))
    # While copies are there, every unique event in them seems to happen twice.
    asides = [] if repeats or stale else _cut_off(leaves, partial(_is_an_aside, exam))
    return Writers(repeats, stale, asides, [_path_to(leaf) for leaf in leaves])


def _messages_by_conversation(exam: Exam, writers: Writers) -> set[frozenset[int]]:
    paths = ([node.piece.rows(exam) for node in path if node.parent] for path in writers.conversations)
    return {frozenset(row for rows in path for row in rows if exam.kinds[row] in MESSAGES) for path in paths}


def _find_writers(exam: Exam) -> Writers:
    runs = runs_in(exam)
    if len(runs) > _MANY_RUNS:
        # If all but one path is repeats and what dsh wrote by itself, no other reading can share out the messages.
        obvious = _classify_paths(exam, readings_of(exam, runs, NARROW)[0])
        if obvious.has_surplus and len(obvious.conversations) == 1:
            return obvious
    best, *as_good = readings_of(exam, runs, WIDE)
    writers = _classify_paths(exam, best)
    if len(writers.conversations) > 1:
        nodes = {node for path in writers.conversations for node in path}
        # Lost rows may have held a fork, or the only clue to whose rows come next.
        has_a_hole = any(child.piece.start != node.piece.stop for node in nodes for child in node.children)
        ours = _messages_by_conversation(exam, writers)
        rivals = (_messages_by_conversation(exam, _classify_paths(exam, reading)) for reading in as_good)
        writers.is_a_guess = has_a_hole or any(theirs != ours for theirs in rivals)
    return writers


def writers_of(exam: Exam) -> Writers | None:
    """What the log's writers wrote. None if seqs never jump back, or if some row has no seq."""
    return None if exam.ascends or NO_SEQ in exam.seqs else exam.shared(_find_writers)
