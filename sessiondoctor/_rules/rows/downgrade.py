import re
from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit, Replace
from sessiondoctor._formats import citations
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_OPEN, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.own_dsh import errors_on_opening, refused_for
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import identifier, plural


def _without_ranges(exam: Exam, rows: list[int]) -> Iterator[Edit]:
    for row in rows:
        event = exam.log.event(row)
        yield Replace(row, event | {"sourceEventSeqs": citations.expand(citations.spans(event["sourceEventSeqs"]))})


def _ranges(exam: Exam) -> Iterator[Fault]:
    citing = (row for row, line in enumerate(exam.log.lines) if b'"sourceEventSeqs"' in line)
    if rows := [row for row in citing if citations.has_range(exam.log.event(row).get("sourceEventSeqs"))]:
        subject = plural(len(rows), "row")
        fix = Fix.safe(tr("Wrote out the ranges of {rows}.", rows=subject), partial(_without_ranges, exam, rows))
        detail = tr("your dsh is too old for ranges of event numbers, which are in {rows}", rows=subject)
        yield Fault(rows[0], detail, NO_OPEN, fix)


def _later_type(exam: Exam, error: str) -> Iterator[Fault]:
    named = re.search(r'type "([^"]+)".* unknown to this harness', error)
    if named and named[1] in exam.format.event_types and (rows := exam.of_kind(named[1])):
        detail = tr("your dsh is too old for rows of the type {name}", name=identifier(named[1]))
        yield Fault(rows[0], detail, NO_OPEN, advice=tr("Upgrade dsh."))


def check(exam: Exam) -> Iterator[Fault]:
    """Finds what later releases write in the same format, once the user's dsh has refused it."""
    if refused_for(RULE, *exam.context.dsh_answers):
        yield from _ranges(exam)
    for error in errors_on_opening(exam.context):
        yield from _later_type(exam, error)


RULE: Rule = Rule(
    id="downgrade",
    stage=stages.ROWS,
    kind="safe",
    cause=(
        "An older dsh calls a sound log corrupt: up to 0.1.1 it cannot read the ranges of event numbers that 0.1.2 "
        "writes, and no release knows the types of row that came after it. Only `--dsh` finds this."
    ),
    fix_help="Upgrade dsh. To stay on the old one, `doctor fix --dsh auto` writes the ranges out.",
    errors=("must densely contain",),
    check=check,
)
