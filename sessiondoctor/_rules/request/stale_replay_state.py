from collections.abc import Iterator

from msgspec import structs

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import last_failure
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a last turn that an old dsh failed over a reply's replay state."""
    if (failure := last_failure(exam)) and RULE in failure.rules:
        fault = failure.fault(
            exam, tr("an old dsh failed on the replay data that it had saved for another gateway's reply"), None, NOTE
        )
        yield structs.replace(fault, advice=tr("Upgrade dsh: from 0.1.2 it sends such a reply as plain content."))


RULE: Rule = Rule(
    id="stale-replay-state",
    stage=stages.REQUEST,
    kind="note",
    cause="The token limit cut a call off a reply, but its replay state still lists it. Older releases fail on that.",
    fix_help="Upgrade dsh. From 0.1.2 it does not need the replay state.",
    errors=("invalid pi-ai replay state",),
    check=check,
    is_outside_history=True,
)
