"""Checks the header's members, and that it agrees with the log about what was inherited."""

from collections.abc import Iterator
from pathlib import PurePosixPath, PureWindowsPath

from sessiondoctor._edit import Edit, Insert, SetHeader
from sessiondoctor._formats import schemas
from sessiondoctor._formats.vocabulary import DELIVERY, NEWEST
from sessiondoctor._log import count, dig
from sessiondoctor._rules.container import newer_format
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.issue import NO_LIST, NO_OPEN, Issue


def _tidied(exam: Exam) -> Iterator[Edit]:
    header = {key: exam.log.header[key] for key in ("type", "version", "id", "createdAt")} | {"delegationDepth": 0}
    if exam.version >= 2:
        header["isSeeded"] = exam.ledger.seed_marker is not None
    for key, value in exam.log.header.items():
        if schemas.conforms("session", exam.version, "session", header | {key: value}):
            header[key] = value
    if "cwd" in exam.log.header and "cwd" not in header and exam.around.in_store:
        header["cwd"] = exam.around.known_header()["cwd"]  # without one that fits the folder, there is no cure
    yield SetHeader(header)


def members(exam: Exam) -> Iterator[Issue]:
    header, version = exam.log.header, exam.version
    if version > exam.around.target:
        yield newer_format(version, exam.around.target)
    if not schemas.conforms("session", version, "session", header):
        retired = "sandboxMode" in header or "approvalPolicy" in header
        readable = version < NEWEST and schemas.conforms("readable", version, "session", header)
        yield Issue(
            "bad-header",
            None,
            "in the header, " + schemas.complaint("session", version, "session", header),
            NO_LIST if retired else exam.audited if readable else NO_OPEN,
            _tidied(exam),
            "Kept only the members of the header that dsh accepts.",
            loses="the members of the header that dsh refuses",
            line=1,
        )
    cwd = header.get("cwd")
    if isinstance(cwd, str) and not (PurePosixPath(cwd).is_absolute() or PureWindowsPath(cwd).root):
        yield Issue("bad-header", None, "the header's cwd is not an absolute path", NO_OPEN, line=1)


def _marker(exam: Exam) -> Iterator[Edit]:
    """A fork's own events are those from its creation on, and all come after its parent's upload markers."""
    header = exam.log.header
    own = 0
    for row, kind in enumerate(exam.kinds):
        event = exam.log.event(row)
        foreign = kind == DELIVERY and dig(event, "data", "sessionId") != header["id"]
        if foreign or (count(event.get("time")) or 0) < header["createdAt"]:
            own = row + 1
    yield Insert(own, {"type": "session/end-seed", "data": {"inherited": True}})


def seed_marker(exam: Exam) -> Iterator[Issue]:
    header, marker = exam.log.header, exam.ledger.seed_marker
    edits: Iterator[Edit]
    if exam.version < 2 and exam.inherited > exam.events:
        detail, edits = "the header counts more inherited events than the log has", iter([SetHeader(header)])
    elif exam.version >= 2 and header.get("isSeeded") is True and marker is None:
        detail, edits = "a fork does not mark where its inherited history ends", _marker(exam)
    elif marker is not None and header.get("isSeeded") is False:
        detail = "the log marks inherited history, but its header says that it has none"
        edits = iter([SetHeader(header | {"isSeeded": True})])
    else:
        return
    cure = "Made the header and the log agree on what was inherited."
    yield Issue("seed-marker", marker, detail, NO_OPEN, edits, cure, "nothing, but the boundary is a guess", line=1)
