from collections.abc import Iterator
from typing import Never

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.imported_log import ImportedLog
from sessiondoctor._words import plural


def check(imported: ImportedLog) -> Iterator[Fault[Never]]:
    """Finds prompts that were waiting in the log, and that dsh would have run with the user's next message."""
    if prompts := imported.cancelled_prompts:
        detail = tr("the import cancels {prompts} that waited in its queue", prompts=plural(len(prompts), "prompt"))
        yield Fault(None, detail, NOTE)


RULE = Rule(
    id="cancelled-queue",
    stage=stages.IMPORTING,
    kind="note",
    cause="The imported log had prompts in its queue. They may be a stranger's, and dsh would have run them unasked.",
    fix_help="`import` cancels them, and prints them. Send again what you want run.",
    check=check,
)
