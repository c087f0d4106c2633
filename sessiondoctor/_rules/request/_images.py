"""The images that the model still sees, and how to take some out of its view."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

from sessiondoctor._codec.values import Json
from sessiondoctor._edit.edits import Edit, Insert, Replace
from sessiondoctor._formats.builders import text_block
from sessiondoctor._formats.messages import blocks_of
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.fault import NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request._failures import marked
from sessiondoctor._words import plural


class Image(NamedTuple):
    row: int
    nth: int  # among the images of its message
    attachment: Json


def image_blocks(event: Json) -> list[Json]:
    return [block for block in blocks_of(event) if block.get("type") == "image"]


def visible_images(exam: Exam) -> list[Image]:
    return [
        Image(row, nth, block["attachment"] if isinstance(block.get("attachment"), dict) else {})
        for row in exam.surface.images
        if row in exam.visible and exam.kinds[row] in ("user/message", "tool/result")
        for nth, block in enumerate(image_blocks(exam.log.event(row)))
        if nth not in exam.surface.offloaded.get(row, ()) and block.get("offloaded") is not True
    ]


def _withdrawn(exam: Exam, row: int, images: list[Image], why: str) -> list[Edit]:
    # Taking a block out would shift the indexes of an earlier offload.
    if exam.format.offloads_images or row in exam.surface.offloaded:
        target = {"seq": exam.seqs[row], "imageIndexes": [image.nth for image in images]}
        return [Insert(len(exam.kinds), {"type": "image/offload", "data": {"targets": [target]}})]
    event = exam.log.event(row)
    blocks = image_blocks(event)
    turn = exam.turns.all[-1].number if exam.turns.all else 0
    for image in images:
        name, attachment_id = image.attachment.get("name", "here"), image.attachment.get("attachmentId")
        blocks[image.nth].clear()
        blocks[image.nth].update(text_block(marked(turn, f"the image {name} ({attachment_id}) {why}")))
    return [Replace(row, event)]


def faults_of(exam: Exam, images: list[Image], fate: str, why: str, advice: str) -> Iterator[Fault]:
    """One for each message. `fate` is for the user, and `why` for the model."""
    for row, group in groupby(images, key=lambda image: image.row):
        here = list(group)
        subject = plural(len(here), "image")
        loses = f"{subject} from the model's view; a note takes the place"
        fix = Fix.lossy(f"Put a note in place of {subject}.", partial(_withdrawn, exam, row, here, why), loses, [row])
        names = ", ".join(str(image.attachment["name"]) for image in here if "name" in image.attachment)
        yield Fault(row, f"{subject} {fate}", NO_SEND, fix, advice=advice, quote=names or None)
