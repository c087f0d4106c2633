from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath, PureWindowsPath

from sessiondoctor._codec.values import Json
from sessiondoctor._edit.edits import Edit, SetHeader
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats import schemas
from sessiondoctor._formats.events import parent_in_markers
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, NO_LIST, NO_OPEN, Fault, Impact
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam


def _judged(exam: Exam) -> Json:
    """The header, less an origin that only a newer dsh can judge."""
    return {key: value for key, value in exam.log.header.items() if key != "origin" or not exam.has_newer_origin}


def _tidied(exam: Exam) -> list[Edit]:
    header = {key: exam.log.header[key] for key in ("type", "version", "id", "createdAt")} | {"delegationDepth": 0}
    if not exam.format.has_seed_length:
        header["isSeeded"] = exam.ledger.seed_marker is not None
    for key, value in exam.log.header.items():
        if schemas.conforms("session", exam.format, "session", header | {key: value}):
            header[key] = value
    if exam.has_newer_origin:
        header["origin"] = exam.log.header["origin"]
    has_lost_parent = "parentSession" in exam.log.header and "parentSession" not in header
    if has_lost_parent and (parent := parent_in_markers(exam.log.lines, exam.log.header["id"])):
        header["parentSession"] = parent
    if "cwd" in exam.log.header and "cwd" not in header and exam.context.stored:
        known = exam.context.stored.known_header()
        if "cwd" not in known:
            raise CannotFix(tr("neither the cache nor a neighbouring session says which workspace it belongs to"))
        header["cwd"] = known["cwd"]
    return [SetHeader(header)]


def breaks_the_list(header: Json) -> bool:
    return "sandboxMode" in header or "approvalPolicy" in header


def _impact(exam: Exam) -> Impact:
    header = _judged(exam)
    if breaks_the_list(header):
        return NO_LIST
    return exam.impact_once_checked if schemas.conforms("readable", exam.format, "session", header) else NO_OPEN


def check(exam: Exam) -> Iterator[Fault]:
    """Finds members of the header that dsh refuses."""
    header = _judged(exam)
    if not schemas.conforms("session", exam.format, "session", header):
        complaint = schemas.complaint("session", exam.format, "session", header)
        detail = tr("in the header, {complaint}", complaint=complaint)
        summary = tr("Kept only the members of the header that dsh accepts.")
        fix = Fix.lossy(summary, partial(_tidied, exam), tr("the members of the header that dsh refuses"))
        yield Fault(HEADER, detail, _impact(exam), fix)
    cwd = header.get("cwd")
    if isinstance(cwd, str) and not (PurePosixPath(cwd).is_absolute() or PureWindowsPath(cwd).root):
        yield Fault(HEADER, tr("the header's cwd is not an absolute path"), NO_OPEN)


RULE = Rule(
    id="bad-header",
    stage=stages.ROWS,
    kind="opt-in",
    cause="The header has members that dsh refuses, so it hides the session or fails to list any.",
    fix_help="Keeps the members that dsh accepts.",
    loses="The other members.",
    errors=("retired policy baseline", "header has unexpected"),
    check=check,
)
