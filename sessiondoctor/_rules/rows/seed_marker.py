from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import dig
from sessiondoctor._edit.edits import Edit, Insert, SetHeader
from sessiondoctor._formats.events import first_time
from sessiondoctor._formats.vocabulary import DELIVERY
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, NO_OPEN, Fault
from sessiondoctor._rules.fix import Build, Fix
from sessiondoctor._rules.gaps import Missing
from sessiondoctor._rules.rows import unknown_event
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam


def _with_marker(exam: Exam) -> list[Edit]:
    """A fork's own events are those from its creation on, and all come after its parent's upload markers."""
    header = exam.log.header
    first_own = 0
    for row, kind in enumerate(exam.kinds):
        event = exam.log.event(row)
        is_foreign = kind == DELIVERY and dig(event, "data", "sessionId") != header["id"]
        time = first_time(event)
        if is_foreign or time is None or time < header["createdAt"]:
            first_own = row + 1
    return [Insert(first_own, {"type": "session/end-seed", "data": {"inherited": True}})]


def _agreeing(build: Build) -> Fix:
    return Fix.guess(
        tr("Made the header and the log agree on what was inherited."),
        build,
        tr("nothing, but the boundary is a guess"),
    )


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a header and a log that disagree about what was inherited."""
    header, marker = exam.log.header, exam.ledger.seed_marker
    if exam.format.has_seed_length:
        if exam.inherited > exam.events:
            fix = _agreeing(lambda: [SetHeader(header)])  # the editor keeps the count within the log
            yield Fault(HEADER, tr("the header counts more inherited events than the log has"), NO_OPEN, fix)
    elif header.get("isSeeded") is True and marker is None:
        detail, fix = (
            tr("a fork does not mark where its inherited history ends"),
            _agreeing(partial(_with_marker, exam)),
        )
        missing = Missing.event(exam.log, 0, len(exam.kinds), "session/end-seed")
        yield Fault(HEADER, detail, NO_OPEN, fix, missing=missing)
    elif header.get("isSeeded") is False and marker is not None:
        detail = tr("the log marks inherited history, but its header says that it has none")
        yield Fault(marker, detail, NO_OPEN, _agreeing(lambda: [SetHeader(header | {"isSeeded": True})]))


RULE = Rule(
    id="seed-marker",
    stage=stages.ROWS,
    kind="opt-in",
    cause="A fork's header and its log disagree about what was inherited.",
    fix_help="Sets the boundary from the times of the rows.",
    loses="Nothing, but the boundary is a guess.",
    errors=("inherited end-seed marker", "exceeds its event count"),
    check=check,
    after=[unknown_event.RULE],
)
