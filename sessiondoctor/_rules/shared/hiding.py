"""Takes messages out of the model's view by appending a note that replaces them. The log and the chat keep them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from msgspec import Struct

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._conversation.answers import AnswerReader
from sessiondoctor._conversation.tool_calls import Status, status_of
from sessiondoctor._edit.editor import cover
from sessiondoctor._edit.edits import Edit, Insert
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import answered_id, blocks_of, is_from_plugin
from sessiondoctor._language import ENGLISH, speaking, tr
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.shared.accepted import is_minted
from sessiondoctor._rules.shared.shapes import is_sent
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural

_SHOWN_AS_TEXT = "these steps are shown as text, because some providers take no message directly after a tool result."


def steps_in_view(exam: Exam) -> list[list[int]]:
    """The model's view, cut into what can be replaced by itself: a reply with its results, or any other message."""
    steps: list[list[int]] = []
    awaited: set[int] = set()
    for node in exam.surface.nodes:
        if awaited:
            steps[-1].append(node)
            awaited.discard(node)
            continue
        steps.append([node])
        results = (row for call in exam.calls_by_reply.get(node, ()) for row in exam.versions_of(call.result_row))
        awaited = exam.visible.intersection(results)
    return steps


def told(text: str) -> Json:
    """What a cure tells the model."""
    return builders.text_block(f"[sessiondoctor: {text}]")


def visible_blocks(exam: Exam, row: int) -> Iterator[Json]:
    """A message's blocks, with a line of text in place of each image that dsh has offloaded."""
    nth = 0
    for block in blocks_of(exam.current_event(row)):
        is_offloaded = block.get("offloaded") is True or nth in exam.surface.offloaded.get(row, ())
        if block.get("type") == "image":
            nth += 1
        yield told("an image was here.") if block.get("type") == "image" and is_offloaded else block


def retold(exam: Exam, row: int, blocks: Iterable[Json]) -> Iterator[Json]:
    """These blocks of a message, as a user's message can hold them. Reasoning is left out."""
    if exam.kinds[row] == "tool/result":
        outcome = "failed" if status_of(exam.current_event(row)) is Status.FAILED else "returned"
        yield builders.text_block(f"\nThe call {answered_id(exam.current_event(row))} {outcome}:\n")
    for block in blocks:
        kind = block.get("type")
        if kind == "tool-call":
            call = f"{block.get('name')} ({block.get('id')}) with {block.get('arguments')}"
            yield builders.text_block(f"\nYou called {call}\n")
        elif kind == "text" and exam.kinds[row] == "assistant/message":
            yield builders.text_block(f"\nYou said: {dig(block, 'text')}\n")
        elif kind in ("text", "image", "file"):
            yield block


def as_text(exam: Exam, rows: Iterable[int]) -> list[Json]:
    return [block for row in rows for block in retold(exam, row, visible_blocks(exam, row))]


def behind_notes(exam: Exam, rows: Iterable[int]) -> Iterator[int]:
    """With what our own earlier notes stand for in their place, unless a provider rejected that."""
    waiting = list(rows)[::-1]
    while waiting:
        row = waiting.pop()
        if row in exam.surface.spans and is_minted(exam, row) and exam.kinds[row] == "user/message":
            is_final = str(exam.surface.ids[row]).startswith(builders.FINAL_REJECTION_ID)
            waiting += () if is_final else reversed(exam.surface.spans[row])
        else:
            yield row


@speaking(ENGLISH)  # as is all that goes into a log
def answers_among(exam: Exam, rows: Iterable[int]) -> list[str]:
    """What the user answered or approved in these rows."""
    reader = AnswerReader()
    return [answer for row in behind_notes(exam, rows) for answer in reader.answers_in(exam.current_event(row))]


class Note(Struct, frozen=True):
    rows: list[int]  # whole steps that follow each other in the model's view
    content: Callable[[], list[Json]]
    id_prefix: str = builders.MINTED_ID
    repeats_answers: bool = True  # false if its content holds them anyway, or if they must go too


def in_words(exam: Exam, step: list[int], why: str) -> Note:
    """A note that says all that the step did."""
    return Note(step, lambda: [told(why), *as_text(exam, step)], repeats_answers=False)


def _steps_before(exam: Exam, notes: Sequence[Note]) -> list[Note]:
    """A note is in the user's role, and so must not follow a tool result. Those steps become text too."""
    hidden = {row for note in notes for row in note.rows}
    first_rows = {note.rows[0] for note in notes if exam.kinds[note.rows[0]] != "user/message"}
    found: list[Note] = []
    runs: list[list[int]] = [[]]  # the steps with calls since the last other message
    for step in steps_in_view(exam):
        if step[0] in first_rows:
            found += (in_words(exam, run, _SHOWN_AS_TEXT) for run in runs if run)
        if step[0] in hidden:
            runs = [[]]
        elif step[0] in exam.calls_by_reply:
            runs[-1] += step
        elif exam.kinds[step[0]] == "system/message" or not is_sent(exam, step[0]):
            runs.append([])  # it stays, between two notes
        else:
            runs = [[]]
    return found


class Hiding:
    """The notes of one cure, with all else that they need for a request that strict servers take."""

    def __init__(self, exam: Exam, notes: Sequence[Note]) -> None:
        self._exam = exam
        self._for_strict_servers = _steps_before(exam, notes)
        self._notes = sorted([*notes, *self._for_strict_servers], key=lambda note: note.rows[0])
        self.rows = [row for note in self._notes for row in note.rows]

    def _content(self, note: Note) -> list[Json]:
        answers = answers_among(self._exam, note.rows) if note.repeats_answers else []
        kept = [told("what the user said there still holds."), *(builders.text_block(f"\n{text}") for text in answers)]
        return note.content() + (kept if answers else [])

    def contents(self) -> list[list[Json]]:
        return list(map(self._content, self._notes))

    def _replacement(self, note: Note) -> Insert:
        exam = self._exam
        if any(call.result_row is None for row in note.rows for call in exam.calls_by_reply.get(row, ())):
            raise CannotFix(tr("the step is still open; open the session in dsh once, so that it closes the step"))
        seqs = [exam.seqs[row] for row in note.rows]
        message_id = note.id_prefix + builders.digest(exam.log.header["id"], seqs, exam.events)
        event = builders.note(exam.format, message_id, self._content(note))
        cover(event, exam.format, seqs)
        return Insert(len(exam.kinds), event)

    def edits(self) -> list[Edit]:
        return list(map(self._replacement, self._notes))

    def fix(self, summary: str, loses: str, build: Callable[[], list[Edit]] | None = None) -> Fix:
        replies = [row for note in self._for_strict_servers for row in note.rows if row in self._exam.calls_by_reply]
        if replies:
            steps = plural(len(replies), "earlier step")
            loses = tr("{loses}. It reads {steps} as text, without the reasoning", loses=loses, steps=steps)
        return Fix.hiding(summary, build or self.edits, loses, self.rows)


def showing_as_text(exam: Exam, replies: Iterable[int], why: str) -> Fix:
    """The cure for steps whose form a provider refuses. `why` tells the model."""
    wanted = set(replies)
    steps = [step for step in steps_in_view(exam) if step[0] in wanted]
    subject = plural(len(steps), "step")
    loses = tr(
        "the reasoning of {subject} from the model's view; it reads their calls and results as plain text",
        subject=subject,
    )
    hiding = Hiding(exam, list(map(partial(in_words, exam, why=why), steps)))
    return hiding.fix(tr("Showed the model {subject} as plain text.", subject=subject), loses)


def is_checkpoint(exam: Exam, row: int) -> bool:
    """Whether it is the summary that a compaction has put in place of earlier messages."""
    if row not in exam.surface.replacing or exam.kinds[row] != "user/message":
        return False
    return is_from_plugin(dig(exam.current_event(row), "data", "source"), "compact", exam.format)
