from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json, dig, string
from sessiondoctor._formats.builders import plugin_source
from sessiondoctor._formats.format import Format
from sessiondoctor._formats.messages import messages_in
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HARMLESS, NO_SEND, Fault, or_else
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import message_id, missing_wrapper
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.views.exam import Exam


def _give_sources(log_format: Format, event: Json) -> None:
    """dsh gives every prompt of the user's a source. One without must not get the user's authority."""
    for message in messages_in(event):
        source = message.get("source")
        if source == "user":
            message["source"] = {"kind": "user"}
        elif not string(dig(source, "kind")):
            plugin = string(source) or string(dig(source, "plugin")) or "sessiondoctor"
            message["source"] = plugin_source(log_format, plugin)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds messages that wait in the queue and do not say who sent them."""
    for row in sorted({waiting.row for queue in exam.inbox.queues.values() for waiting in queue}):
        build = partial(mended, exam, row, partial(_give_sources, exam.format))
        if build() and exam.seqs[row] >= exam.seed_length:
            impact = or_else(exam.refused.get(row, HARMLESS), NO_SEND)
            yield Fault(
                row,
                tr("a message in the queue does not say who sent it"),
                impact,
                Fix.safe(tr("Gave it a source."), build),
            )


RULE = Rule(
    id="queued-without-source",
    stage=stages.ROWS,
    kind="safe",
    cause="A plugin or a script put a message into the queue without a `source`, and the next turn fails on it.",
    fix_help="Makes it a plugin's note, not a prompt of yours. The model reads it when the session goes on.",
    errors=("Cannot read properties of undefined (reading 'kind')",),
    check=check,
    after=[message_id.RULE, missing_wrapper.RULE],
)
