from collections.abc import Iterator

from sessiondoctor._codec.values import dig
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.request import missing_attachment
from sessiondoctor._rules.request._failures import is_dealt_with, last_failures
from sessiondoctor._rules.request._images import faults_of, visible_images
from sessiondoctor._rules.rule import Rule, Stage


def check(exam: Exam) -> Iterator[Fault]:
    """Finds the images that the provider has not yet accepted, when the last turns failed over an image."""
    failures = exam.shared(last_failures) if exam.surface.images else None
    if (
        not failures
        or failures.is_external
        or not failures.mention("image|webp|图片|图像")
        or is_dealt_with(exam, failures)
    ):
        return
    images = visible_images(exam)
    suspected = [image for image in images if image.row > failures.last_reply] or images
    webp = [image for image in suspected if dig(image.attachment, "mediaType") == "image/webp"]
    if webp:
        advice = "To keep it from recurring, convert the WebP file to PNG before a tool reads it."
    else:
        advice = "To keep it from recurring, use a PNG or JPEG, and a model that sees images."
    why = "was here, but the provider rejected it. Convert it to PNG before reading it again."
    yield from faults_of(exam, webp or suspected, "made the provider reject every request", why, advice)


RULE = Rule(
    id="rejected-image",
    stage=Stage.REQUEST,
    kind="opt-in",
    cause=(
        "The provider refuses an image that every request repeats. Convert WebP files to PNG before a tool reads them."
    ),
    cure="In v4, offloads the image. Before v4, puts a note in its place.",
    loses="The image, from the model's view.",
    errors=("must be a base64 encoded image", "unsupported image"),
    check=check,
    after=[missing_attachment.RULE],
)
