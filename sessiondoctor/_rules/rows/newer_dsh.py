import re
from collections.abc import Iterator
from typing import NamedTuple

from sessiondoctor._codec.values import count, dig, string
from sessiondoctor._edit.edits import SetHeader
from sessiondoctor._formats.newer import LATER_ORIGIN, NAMED_CATALOG_VERSION
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, NO_OPEN, NOTE, Fault, Line
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.own_dsh import errors_on_opening
from sessiondoctor._rules.views.exam import Exam

_ABOUT_A_LATER_SHAPE = "unknown to this harness|origin|catalog|delivery marker|version"


class _Sign(NamedTuple):
    where: int | Line
    subject: str
    is_known: bool = True  # to this doctor
    fix: Fix | None = None


def _naming_the_parent(exam: Exam) -> Fix | None:
    """The last marker that the fork inherited names the session that it came from."""
    parent = string(dig(exam.log.event(exam.ledger.markers_of_unnamed_parent[-1]), "data", "sessionId"))
    header = exam.log.header | {"parentSession": parent}
    return Fix.safe(tr("Named the parent in the header."), lambda: [SetHeader(header)]) if parent else None


def _signs(exam: Exam) -> Iterator[_Sign]:
    """What we cannot check comes first."""
    if exam.has_newer_origin:
        yield _Sign(HEADER, tr("the header's origin"), is_known=False)
    for row in exam.newer:
        yield _Sign(row, tr("the version of {kind}", kind=exam.kinds[row]), is_known=False)
    if exam.log.header.get("origin") == LATER_ORIGIN:
        yield _Sign(HEADER, tr("a side conversation"))
    for row in exam.ledger.later_types:
        yield _Sign(row, exam.kinds[row])
    for row, entry in exam.ledger.catalog:
        if count(dig(entry, "version")) == NAMED_CATALOG_VERSION:
            yield _Sign(row, tr("a named subagent"))
    for row in exam.ledger.markers_of_unnamed_parent:
        yield _Sign(row, tr("a fork that does not name its parent"), fix=_naming_the_parent(exam))


def _note(sign: _Sign) -> Fault:
    if sign.is_known:
        detail = tr("{subject} needs a dsh after 0.2.1", subject=sign.subject)
        return Fault(sign.where, detail, NOTE, advice=tr("If dsh refuses the session, upgrade dsh."))
    detail = tr(
        "{subject} is one that this doctor does not know, so the log needs a dsh after 0.2.1", subject=sign.subject
    )
    return Fault(sign.where, detail, NOTE, advice=tr("No repair changes it. Upgrade sessiondoctor to have it checked."))


def check(exam: Exam) -> Iterator[Fault]:
    """Finds one sign that a dsh after 0.2.1 wrote the log."""
    sign = next(_signs(exam), None) if exam.format.has_later_shapes else None
    if sign and any(re.search(_ABOUT_A_LATER_SHAPE, error) for error in errors_on_opening(exam.context)):
        detail = tr("your dsh is too old for {subject}", subject=sign.subject)
        yield Fault(sign.where, detail, NO_OPEN, sign.fix, advice=None if sign.fix else tr("Upgrade dsh."))
    elif sign:
        yield _note(sign)


RULE = Rule(
    id="newer-dsh",
    stage=stages.ROWS,
    kind="note",
    cause=(
        "A dsh after 0.2.1 wrote the log, in a shape that 0.2.1 refuses. If it is a payload `version` or a "
        "header `origin` that this doctor does not know, it is not checked, and no repair of any rule "
        "changes it."
    ),
    fix_help=(
        "Open the session with the dsh that wrote it, or a newer one. If the dsh that `--dsh` names refuses it, it is "
        "a problem, and `fix` gives a fork the name of its parent."
    ),
    errors=("requires a supported versioned catalog fact", "header origin must be"),
    check=check,
)
