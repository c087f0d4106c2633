"""Checks the images that the model still sees: that they exist, and that the provider takes them."""

from collections.abc import Iterator
from typing import NamedTuple

from sessiondoctor._edit import Edit, Insert, Replace
from sessiondoctor._formats.builders import text_block
from sessiondoctor._formats.messages import blocks_of
from sessiondoctor._formats.vocabulary import NEWEST
from sessiondoctor._log import Json, dig
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.failures import is_dealt_with, last_failures, marked
from sessiondoctor._rules.issue import NO_SEND, Issue, plural

ABOUT_IMAGES = r"image|webp|图片|图像"


class _Image(NamedTuple):
    row: int
    nth: int  # among the images of its message
    attachment: Json


def _image_blocks(event: Json) -> list[Json]:
    return [block for block in blocks_of(event) if block.get("type") == "image"]


def _visible_images(exam: Exam) -> list[_Image]:
    return [
        _Image(row, nth, block["attachment"] if isinstance(block.get("attachment"), dict) else {})
        for row in exam.surface.images
        if row in exam.visible and exam.kinds[row] in ("user/message", "tool/result")
        for nth, block in enumerate(_image_blocks(exam.log.event(row)))
        if nth not in exam.surface.offloaded.get(row, ()) and block.get("offloaded") is not True
    ]


def _withdrawn(exam: Exam, row: int, images: list[_Image], why: str) -> Iterator[Edit]:
    # Taking a block out would shift the indexes of an earlier offload.
    if exam.version == NEWEST or row in exam.surface.offloaded:
        target = {"seq": exam.seqs[row], "imageIndexes": [image.nth for image in images]}
        yield Insert(len(exam.kinds), {"type": "image/offload", "data": {"targets": [target]}})
        return
    event = exam.log.event(row)
    blocks = _image_blocks(event)
    turn = exam.turns.all[-1].number if exam.turns.all else 0
    for image in images:
        name = image.attachment.get("name", "here")
        blocks[image.nth].clear()
        blocks[image.nth].update(
            text_block(marked(turn, f"the image {name} ({image.attachment.get('attachmentId')}) {why}"))
        )
    yield Replace(row, event)


def _issues(exam: Exam, rule: str, images: list[_Image], fate: str, why: str, advice: str) -> Iterator[Issue]:
    for row in dict.fromkeys(image.row for image in images):
        here = [image for image in images if image.row == row]
        subject = plural(len(here), "image")
        yield Issue(
            rule,
            row,
            f"{subject} {fate}",
            NO_SEND,
            _withdrawn(exam, row, here, why),
            f"Put a note in place of {subject}.",
            loses=f"{subject} from the model's view; a note takes the place",
            advice=advice,
            quote=", ".join(str(image.attachment["name"]) for image in here if "name" in image.attachment) or None,
        )


def missing_attachments(exam: Exam) -> Iterator[Issue]:
    images, has_image = _visible_images(exam), exam.around.has_image
    if has_image is not None:
        gone = [image for image in images if not has_image(image.attachment)]
        advice = "If you have a copy of dsh's attachments folder, put it back instead. Keep it with sessions."
        why = "was here, but its file is gone."
        yield from _issues(exam, "missing-attachment", gone, "cannot be found in the attachment store", why, advice)


def unchecked_images(exam: Exam) -> Iterator[Issue]:
    if exam.around.has_image is None and exam.around.in_store and (images := _visible_images(exam)):
        detail = "images were not checked, because no attachment store belongs with this copy of the sessions"
        yield Issue("images-not-checked", images[0].row, detail, None)


def rejected_images(exam: Exam) -> Iterator[Issue]:
    failures = last_failures(exam) if exam.surface.images else None
    if not failures or failures.is_external or not failures.mention(ABOUT_IMAGES) or is_dealt_with(exam, failures):
        return
    images = _visible_images(exam)
    suspected = [image for image in images if image.row > failures.last_reply] or images
    webp = [image for image in suspected if dig(image.attachment, "mediaType") == "image/webp"]
    advice = "To keep it from recurring, " + (
        "convert the WebP file to PNG before a tool reads it."
        if webp
        else "use a PNG or JPEG, and a model that sees images."
    )
    why = "was here, but the provider rejected it. Convert it to PNG before reading it again."
    yield from _issues(exam, "rejected-image", webp or suspected, "made the provider reject every request", why, advice)
