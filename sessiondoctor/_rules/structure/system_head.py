from collections.abc import Iterable, Iterator
from functools import partial

from sessiondoctor._codec.values import dig
from sessiondoctor._edit.edits import Edit, Insert
from sessiondoctor._formats.builders import minted_id, system_message
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.structure import late_event
from sessiondoctor._rules.structure._first_step import first_step, opened_before
from sessiondoctor._rules.views.exam import Exam


def _with_head(exam: Exam, first: int) -> Iterable[Edit]:
    step = first_step(exam)
    if step is None or first < step:
        return opened_before(exam, first)  # the next round adds the head
    start = exam.log.event(step)
    turn_and_step = {key: dig(start, "data", key) for key in ("turn", "step")}
    return [Insert(step + 1, system_message(exam.format, turn_and_step, minted_id("system head", start.get("time"))))]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a log whose first message is not a system message."""
    first = exam.surface.first_message
    if exam.format.has_system_messages and first is not None and exam.kinds[first] != "system/message":
        # With no system message at all, v4 runs one turn, adds one in the wrong place, and never opens again.
        opens_once = exam.format.checks_lifecycles and "system/message" not in exam.kinds
        fix = Fix.safe(tr("Put an empty system message first."), partial(_with_head, exam, first))
        yield Fault(
            first,
            tr("the first message is not a system message"),
            NO_SEND if opens_once else exam.impact_once_checked,
            fix,
        )


RULE = Rule(
    id="system-head",
    stage=stages.STRUCTURE,
    kind="safe",
    cause=(
        "The first message is not a system message. With none at all, dsh 0.2 runs one turn and then never opens "
        "the session again."
    ),
    fix_help="Inserts an empty one after the first `step/start`.",
    errors=("requires a protected first surface head",),
    check=check,
    after=[late_event.RULE],
)
