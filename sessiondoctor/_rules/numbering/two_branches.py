from collections.abc import Iterator
from functools import partial

from msgspec import structs

from sessiondoctor._edit.edits import Edit, Rebuild
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.numbering import seq_collision
from sessiondoctor._rules.numbering._impact import break_at, jumps_forward
from sessiondoctor._rules.numbering._overlaps import Piece, log_of
from sessiondoctor._rules.numbering._writers import SidePath, Writers, writers_of
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural, sentences


def _split(exam: Exam, writers: Writers) -> list[Edit]:
    logs = []
    for conversation in writers.conversations:
        pieces: list[Piece] = []
        for part in writers.in_order(conversation):
            pieces += part.pieces if isinstance(part, SidePath) else [part]
        logs.append(log_of(exam, pieces))
    return [Rebuild(logs[0], tuple(reversed(logs[1:])))]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds writers that each went on with the conversation from the same point."""
    writers = writers_of(exam)
    if writers is None or len(writers.conversations) < 2:
        return
    nodes = {node for conversation in writers.conversations for node in conversation}
    first_fork = min((node for node in nodes if len(node.children) > 1), key=lambda node: node.piece.stop)
    row = max(child.piece for child in first_fork.children).rows(exam)[0]
    number = len(writers.conversations)
    detail = tr("{number} dsh processes each went on with the conversation from the same point", number=number)
    if exam.context.stored is None:
        advice = tr("In its dsh home, fix can make a session of each.")
        yield structs.replace(break_at(exam, row, detail, None), advice=advice)
        return
    summary = tr(
        "Kept the conversation that was written last, and made {sessions} of the rest.",
        sessions=plural(number - 1, "new session"),
    )
    loses = tr("nothing, but each of the other conversations becomes a session of its own")
    if writers.is_a_guess:
        summary = sentences(summary, tr("Which rows belong together is partly a guess: read each session through."))
        loses = tr("{loses}, and which rows belong together is partly a guess", loses=loses)
    yield break_at(exam, row, detail, Fix.guess(summary, partial(_split, exam, writers), loses))


RULE = Rule(
    id="two-branches",
    stage=stages.NUMBERING,
    kind="opt-in",
    cause="Two or more dsh processes each went on with the conversation from the same point.",
    fix_help=(
        "The session keeps the conversation that was written last, and each other one becomes a new session. Ids, "
        "turn numbers and times tell whose rows are whose; where they cannot, the finding says that it is a guess."
    ),
    errors=("seq gap",),
    is_the_usual_cause=True,
    is_ruled_out_by=jumps_forward,
    check=check,
    after=[seq_collision.RULE],
)
