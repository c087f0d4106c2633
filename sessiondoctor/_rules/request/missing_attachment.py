from collections.abc import Iterator

from msgspec.structs import replace

from sessiondoctor._language import tr, tr_later
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Safety
from sessiondoctor._rules.request import image_reference
from sessiondoctor._rules.request._images import faults_of, true_references
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam


def check(exam: Exam) -> Iterator[Fault]:
    """Finds images in the model's view whose file is gone or damaged."""
    gone = [image for image, reference in exam.shared(true_references) if reference is None]
    advice = tr("If you have a copy of dsh's attachments folder, put it back, and skip or undo this repair.")
    detail = tr_later("{images} cannot be found in the attachment store")
    for fault in faults_of(exam, gone, detail, why="was here, but its file is gone.", advice=advice):
        yield replace(fault, fix=fault.fix and replace(fault.fix, safety=Safety.GUESS))  # it hides only what is gone


RULE = Rule(
    id="missing-attachment",
    stage=stages.REQUEST,
    kind="opt-in",
    cause=(
        "The file of an image that the model still sees is gone from `attachments/`, or damaged. If you have a copy "
        "of that folder, put it back instead."
    ),
    fix_help="Hides the image from the model, which reads a note in its place. Before v4 its whole step becomes text.",
    loses="The image, from the model's view.",
    errors=("Messages transport failed", "API stream from", "ATTACHMENT_NOT_FOUND", "ATTACHMENT_CORRUPT"),
    is_the_usual_cause=True,
    check=check,
    fails_inside_dsh=True,
    after=[image_reference.RULE],
)
