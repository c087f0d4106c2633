from collections.abc import Iterator

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.request._images import visible_images
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam


def check(exam: Exam) -> Iterator[Fault]:
    """Finds images in a store that has no attachments to look them up in."""
    if exam.context.images is None and exam.context.stored and (images := visible_images(exam)):
        detail = tr("images were not checked, because no attachment store belongs with this copy of the sessions")
        yield Fault(images[0].row, detail, NOTE)


RULE = Rule(
    id="images-not-checked",
    stage=stages.REQUEST,
    kind="note",
    cause="The logs are a bare copy of `sessions/`, so there is no attachment store to look in.",
    fix_help="Scan the dsh home itself.",
    check=check,
)
