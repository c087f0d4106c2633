"""Takes messages out of the model's view by appending a note that replaces them. The log and the chat keep them."""

from collections.abc import Iterator

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._edit.editor import cover
from sessiondoctor._edit.edits import Insert
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import answered_id, blocks_of, body_of, is_from_plugin
from sessiondoctor._language import tr
from sessiondoctor._rules.views.exam import Exam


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


def replacement(exam: Exam, rows: list[int], content: list[Json], id_prefix: str = builders.MINTED_ID) -> Insert:
    """`rows` are whole steps that follow each other in the model's view."""
    if any(call.result_row is None for row in rows for call in exam.calls_by_reply.get(row, ())):
        raise CannotFix(tr("the step is still open; open the session in dsh once, so that it closes the step"))
    seqs = [exam.seqs[row] for row in rows]
    event = builders.note(exam.format, id_prefix + builders.digest(exam.log.header["id"], seqs, exam.events), content)
    cover(event, exam.format, seqs)
    return Insert(len(exam.kinds), event)


def visible_blocks(exam: Exam, row: int) -> Iterator[Json]:
    """A message's blocks, with a line of text in place of each image that dsh has offloaded."""
    nth = 0
    for block in blocks_of(exam.current_event(row)):
        is_offloaded = block.get("offloaded") is True or nth in exam.surface.offloaded.get(row, ())
        if block.get("type") == "image":
            nth += 1
        yield told("an image was here.") if block.get("type") == "image" and is_offloaded else block


def retold(exam: Exam, row: int, blocks: list[Json]) -> Iterator[Json]:
    """These blocks of a message, as a user's message can hold them. Reasoning is left out."""
    if exam.kinds[row] == "tool/result":
        event = exam.current_event(row)
        outcome = "failed" if body_of(event).get("isError") is True else "returned"
        yield builders.text_block(f"\nThe call {answered_id(event)} {outcome}:\n")
    for block in blocks:
        kind = block.get("type")
        if kind == "tool-call":
            call = f"{block.get('name')} ({block.get('id')}) with {block.get('arguments')}"
            yield builders.text_block(f"\nYou called {call}\n")
        elif kind == "text" and exam.kinds[row] == "assistant/message":
            yield builders.text_block(f"\nYou said: {dig(block, 'text')}\n")
        elif kind in ("text", "image", "file"):
            yield block


def is_checkpoint(exam: Exam, row: int) -> bool:
    """Whether it is the summary that a compaction has put in place of earlier messages."""
    if row not in exam.surface.replacing or exam.kinds[row] != "user/message":
        return False
    return is_from_plugin(dig(exam.current_event(row), "data", "source"), "compact", exam.format)
