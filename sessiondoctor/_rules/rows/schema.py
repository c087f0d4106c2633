from collections import defaultdict
from collections.abc import Iterator

from sessiondoctor._formats import schemas
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.rule import LaterCheck, Rule
from sessiondoctor._rules.shared.plugins import plugin_in
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def check(exam: Exam) -> Iterator[Fault]:
    """Finds rows that are not as dsh writes them, but that it tolerates."""
    by_kind: dict[str, list[int]] = defaultdict(list)
    for row in exam.suspects:
        if row not in exam.refused:
            by_kind[exam.kinds[row]].append(row)
    for kind, rows in by_kind.items():
        complaint = schemas.complaint("session", exam.format, kind, exam.current_event(rows[0]))
        detail = tr("in {kind}, {complaint}", kind=kind, complaint=complaint)
        if len(rows) > 1:
            detail = tr("{detail}, like {rows}", detail=detail, rows=plural(len(rows) - 1, "other row"))
        yield Fault(
            rows[0],
            tr("{detail}; dsh tolerates it", detail=detail),
            NOTE,
            plugin=plugin_in(exam.current_event(rows[0])),
        )


# It is about single rows, but finding its words is slow, so it waits until no cure is left to run.
RULE = Rule(
    id="schema",
    stage=stages.ROWS,
    kind="note",
    cause="A row is not as dsh writes it, but dsh tolerates it.",
    fix_help="None is needed.",
    check=None,
    later_checks=[LaterCheck(stages.REQUEST, check)],
)
