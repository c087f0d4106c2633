from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

from sessiondoctor._edit.edits import Edit, Insert
from sessiondoctor._formats.builders import inbox_cancellation
from sessiondoctor._formats.format import V3
from sessiondoctor._formats.vocabulary import INBOX
from sessiondoctor._language import tr
from sessiondoctor._replay.inbox import Inbox
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_SEND, Fault, Impact
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _cancelled_in_seed(exam: Exam) -> list[Edit]:
    """The fork's own changes to the queue count from an empty one, so it must be empty where they begin."""
    inbox, seed_end = Inbox(), bisect_left(exam.seqs, exam.inherited)
    for row in exam.of_kind(INBOX):
        if row < seed_end:
            inbox.splice(row, {}, exam.log.event(row)["data"])
    queues = ((target, len(queue)) for target, queue in inbox.queues.items() if queue)
    return [Insert(seed_end, inbox_cancellation(target, length), is_inherited=True) for target, length in queues]


def _cancelled(exam: Exam, places: list[tuple[str, int]]) -> list[Edit]:
    return [Insert(len(exam.kinds), inbox_cancellation(target, 1, start)) for target, start in reversed(places)]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds prompts that were waiting in the parent when it was forked, and still wait in the fork."""
    places = [
        (target, start)
        for target, queue in exam.inbox.queues.items()
        for start, waiting in enumerate(queue)
        if exam.seqs[waiting.row] < exam.inherited
    ]
    if not places:
        return
    subject = plural(len(places), "prompt")
    summary = tr("Took {subject} of the parent out of the queue; the text stays in the log.", subject=subject)
    if exam.format.has_seed_length:  # its own release does not replay what was inherited
        impact, fix = Impact(upgrade_to=V3), Fix.safe(summary, partial(_cancelled_in_seed, exam))
    else:
        impact, fix = NO_SEND, Fix.safe(summary, partial(_cancelled, exam, places))
    target, start = places[0]
    yield Fault(
        exam.inbox.queues[target][start].row,
        tr("the fork would run {subject} that nobody sent to it", subject=subject),
        impact,
        fix,
    )


RULE = Rule(
    id="inherited-prompt",
    stage=stages.REQUEST,
    kind="safe",
    cause=(
        "Up to 0.1.5, a fork can inherit its parent's next prompt in the queue, and then runs it as its own, with no "
        "error. 0.1.2 ignores the prompt, and a newer dsh runs it after the upgrade."
    ),
    fix_help="Cancels the prompt in the fork.",
    check=check,
)
