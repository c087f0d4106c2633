from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json
from sessiondoctor._formats.messages import messages_in
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HARMLESS, NO_SEND, Fault, or_else
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import message_id
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.views.exam import Exam


def _give_sources(event: Json) -> None:
    for message in messages_in(event):
        if message.get("source") is None:
            message["source"] = {"kind": "user"}


def check(exam: Exam) -> Iterator[Fault]:
    """Finds prompts that wait in the queue and do not say who sent them."""
    for row in sorted({waiting.row for queue in exam.inbox.queues.values() for waiting in queue}):
        build = partial(mended, exam, row, _give_sources)
        if build() and exam.seqs[row] >= exam.seed_length:
            impact = or_else(exam.refused.get(row, HARMLESS), NO_SEND)
            yield Fault(
                row,
                tr("a prompt in the queue does not say who sent it"),
                impact,
                Fix.safe(tr("Made it the user's."), build),
            )


RULE = Rule(
    id="queued-without-source",
    stage=stages.ROWS,
    kind="safe",
    cause="A plugin or a script put a prompt into the queue without a `source`, and the next turn fails on it.",
    fix_help="Gives it the user as its source. dsh runs it when the session goes on.",
    errors=("Cannot read properties of undefined (reading 'kind')",),
    check=check,
    after=[message_id.RULE],
)
