from collections.abc import Iterator
from itertools import islice

from sessiondoctor._codec.values import count, dig
from sessiondoctor._formats.newer import LATER_ORIGIN, NAMED_CATALOG_VERSION
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, NOTE, Fault, Line
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam


def _unknown(where: int | Line, subject: str) -> Fault:
    detail = tr("{subject} is one that this doctor does not know, so the log needs a dsh after 0.2.1", subject=subject)
    return Fault(where, detail, NOTE, advice=tr("No cure changes it. Upgrade sessiondoctor to have it checked."))


def _known(where: int | Line, subject: str) -> Fault:
    return Fault(
        where,
        tr("{subject} needs a dsh after 0.2.1", subject=subject),
        NOTE,
        advice=tr("If dsh refuses the session, upgrade dsh."),
    )


def _signs(exam: Exam) -> Iterator[Fault]:
    """What we cannot check comes first."""
    if exam.has_newer_origin:
        yield _unknown(HEADER, tr("the header's origin"))
    for row in exam.newer:
        yield _unknown(row, tr("the version of {kind}", kind=exam.kinds[row]))
    if exam.log.header.get("origin") == LATER_ORIGIN:
        yield _known(HEADER, tr("a side conversation"))
    for row in exam.ledger.later_types:
        yield _known(row, exam.kinds[row])
    for row, entry in exam.ledger.catalog:
        if count(dig(entry, "version")) == NAMED_CATALOG_VERSION:
            yield _known(row, tr("a named subagent"))
    for row in exam.ledger.markers_of_unnamed_parent:
        yield _known(row, tr("a fork that does not name its parent"))


def check(exam: Exam) -> Iterator[Fault]:
    """Finds one sign that a dsh after 0.2.1 wrote the log."""
    if exam.format.has_later_shapes:
        yield from islice(_signs(exam), 1)


RULE = Rule(
    id="newer-dsh",
    stage=stages.ROWS,
    kind="note",
    cause=(
        "A dsh after 0.2.1 wrote the log, in a shape that 0.2.1 refuses. If it is a payload `version` or a header "
        "`origin` that this doctor does not know, it is not checked, and no cure of any rule changes it."
    ),
    fix_help="None is needed. Open the session with the dsh that wrote it, or a newer one.",
    errors=("requires a supported versioned catalog fact", "header origin must be"),
    check=check,
)
