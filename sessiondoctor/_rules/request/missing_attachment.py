from collections.abc import Iterator

from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.request import image_reference
from sessiondoctor._rules.request._images import faults_of, true_references
from sessiondoctor._rules.rule import Rule, Stage


def check(exam: Exam) -> Iterator[Fault]:
    """Finds images in the model's view whose file is gone or damaged."""
    gone = [image for image, reference in exam.shared(true_references) if reference is None]
    advice = "If you have a copy of dsh's attachments folder, put it back instead. Keep it with sessions."
    yield from faults_of(
        exam, gone, "cannot be found in the attachment store", "was here, but its file is gone.", advice
    )


RULE = Rule(
    id="missing-attachment",
    stage=Stage.REQUEST,
    kind="opt-in",
    cause=(
        "The file of an image that the model still sees is gone from `attachments/`, or damaged. If you have a copy "
        "of that folder, put it back instead."
    ),
    cure="In v4, offloads the image. Before v4, replaces its message or step with a copy that has a note in its place.",
    loses="The image, from the model's view.",
    errors=("Messages transport failed", "API stream from", "ATTACHMENT_NOT_FOUND", "ATTACHMENT_CORRUPT"),
    check=check,
    after=[image_reference.RULE],
)
