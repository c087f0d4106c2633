"""The images that the model still sees, and how to take some out of its view."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from msgspec import Struct

from sessiondoctor._codec.values import Json
from sessiondoctor._edit.edits import Edit, Insert
from sessiondoctor._formats.messages import blocks_of
from sessiondoctor._language import tr
from sessiondoctor._rules.fault import NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.shared.hiding import Hiding, Note, retold, steps_in_view, told, visible_blocks
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


class Image(Struct, frozen=True):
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


def _offloaded(exam: Exam, images: list[Image]) -> list[Edit]:
    targets = [
        {"seq": exam.seqs[row], "imageIndexes": [image.nth for image in images if image.row == row]}
        for row in dict.fromkeys(image.row for image in images)
    ]
    return [Insert(len(exam.kinds), {"type": "image/offload", "data": {"targets": targets}})]


def _without(exam: Exam, step: list[int], images: list[Image], why: str) -> list[Json]:
    """Between turns a result cannot be replaced alone, so its whole step is told again without the images."""
    unwanted = [image.attachment for image in images]

    def kept(block: Json) -> Json:
        attachment = block["attachment"] if isinstance(block.get("attachment"), dict) else {}
        if block.get("type") == "image" and attachment in unwanted:
            return told(f"the image {attachment.get('name', 'that stood here')} {why}")
        return block

    content = [told("this step is shown as text, because an image had to be taken out of it.")] if len(step) > 1 else []
    for row in step:
        content += retold(exam, row, map(kept, visible_blocks(exam, row)))
    return content


def _by_step(exam: Exam, images: list[Image]) -> list[tuple[list[int], list[Image]]]:
    by_row: dict[int, list[Image]] = defaultdict(list)
    for image in images:
        by_row[image.row].append(image)
    steps = ((step, [image for row in sorted(step) for image in by_row.get(row, ())]) for step in steps_in_view(exam))
    return [(step, here) for step, here in steps if here]


def faults_of(exam: Exam, images: list[Image], detail: str, why: str, advice: str) -> Iterator[Fault]:
    """One for each step. `detail` tells the user of the `{images}`, and `why` tells the model."""
    if not images:
        return
    steps = _by_step(exam, images)
    notes = [Note(step, partial(_without, exam, step, here, why), repeats_answers=False) for step, here in steps]
    hiding = Hiding(exam, notes)
    for step, here in steps:
        subject = plural(len(here), "image")
        summary = tr("Put a note in place of {subject}.", subject=subject)
        loses = tr("{subject}, but only for the model, which reads a short note instead", subject=subject)
        if exam.format.offloads_images:
            fix = Fix.hiding(summary, partial(_offloaded, exam, here), loses, step)
        else:
            fix = hiding.fix(summary, loses)
        names = ", ".join(str(image.attachment["name"]) for image in here if "name" in image.attachment)
        yield Fault(here[0].row, tr(detail, images=subject), NO_SEND, fix, advice=advice, quote=names or None)


def true_references(exam: Exam) -> list[tuple[Image, Json | None]]:
    """Each visible image with the reference that its file calls for. Nothing if there is no store to look in."""
    store = exam.context.images
    return (
        [(image, store.true_reference(image.attachment)) for image in visible_images(exam)] if store is not None else []
    )
