from collections.abc import Iterator
from functools import partial

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.gaps import Missing
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.structure import late_event
from sessiondoctor._rules.structure._first_step import first_step, opened_before
from sessiondoctor._rules.views.exam import Exam


def check(exam: Exam) -> Iterator[Fault]:
    """Finds what leaves the upgrade no step for a system message: a message before the first, or a late prompt."""
    if exam.format.has_system_messages:
        return
    first, step = exam.surface.first_message, first_step(exam)
    if first is not None and (step is None or first < step):
        fix = Fix.by_migration(tr("Opened the first step before it."), partial(opened_before, exam, first))
        missing = Missing.event(exam.log, 0, first, "step/start")
        yield Fault(first, tr("a message comes before the first step"), exam.impact_once_checked, fix, missing=missing)
    for row in exam.ledger.prompts_outside_steps:
        fix = Fix.by_migration(tr("Put the new prompt into the next step."))
        yield Fault(row, tr("the system prompt changes outside a step"), exam.impact_once_checked, fix)


RULE = Rule(
    id="prompt-before-step",
    stage=stages.STRUCTURE,
    kind="migrate",
    cause="A message comes before the first step, or the system prompt changes outside one.",
    fix_help="Opens the step before the message, or puts the prompt into the next step.",
    errors=("surface before first step", "prompt outside an open step"),
    check=check,
    after=[late_event.RULE],
)
