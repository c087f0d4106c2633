from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json
from sessiondoctor._language import tr
from sessiondoctor._replay.inbox import Effect
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_OPEN, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.references import bad_replacement
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.shared.fixes import setting_aside
from sessiondoctor._rules.views.exam import Exam


def _fit(effect: Effect, event: Json) -> None:
    data = event["data"]
    data.update(start=effect.start, inserted=effect.inserted)
    if "removedCount" in data:
        data["removedCount"] = effect.removed


def check(exam: Exam) -> Iterator[Fault]:
    """Finds changes to the queue of prompts that dsh cannot apply."""
    for row, effect in exam.inbox.misfits.items():
        # Where the header counts what was inherited, a fork replays only its own changes.
        impact = NO_OPEN if exam.seqs[row] >= exam.seed_length else exam.impact_once_checked
        if effect is None:
            fix = setting_aside(exam, row)
        else:
            fix = Fix.safe(tr("Fitted it to the queue."), partial(mended, exam, row, partial(_fit, effect)))
        yield Fault(row, tr("a change to the queue of prompts does not fit the queue"), impact, fix)


RULE = Rule(
    id="inbox-splice",
    stage=stages.REFERENCES,
    kind="safe or opt-in",
    cause="A change to the queue of prompts does not fit the queue.",
    fix_help="Fits it to the queue. One that makes no sense at all is set aside on request.",
    loses="The effect of a row that is set aside.",
    errors=("invalid persisted inbox splice",),
    check=check,
    after=[bad_replacement.RULE],
)
