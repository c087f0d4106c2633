from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import unsupported_content
from sessiondoctor._rules.request._images import image_blocks, true_references
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _correct(references: dict[int, Json], event: Json) -> None:
    for nth, block in enumerate(image_blocks(event)):
        block["attachment"] = references.get(nth, block.get("attachment"))


def check(exam: Exam) -> Iterator[Fault]:
    """Finds images in the model's view whose file is intact, but not what the log says of it."""
    wrong: dict[int, dict[int, Json]] = defaultdict(dict)
    for image, reference in exam.shared(true_references):
        if reference is not None and reference != image.attachment:
            wrong[image.row][image.nth] = reference
    for row, references in wrong.items():
        subject = plural(len(references), "image")
        fix = Fix.safe(
            tr("Described {subject} from the file.", subject=subject),
            partial(mended, exam, row, partial(_correct, references)),
        )
        yield Fault(row, tr("the log gives the wrong type or size for {subject}", subject=subject), NO_SEND, fix)


RULE = Rule(
    id="image-reference",
    stage=stages.REQUEST,
    kind="safe",
    cause=(
        "An image's file is intact, but the log gives another type, size or dimensions for it. dsh then fails each "
        "request before it is sent, and blames the transport."
    ),
    fix_help="Takes the type, size and dimensions from the file.",
    errors=("metadata does not match its reference", "Messages transport failed", "API stream from"),
    check=check,
    after=[unsupported_content.RULE],
)
