from collections.abc import Iterator
from typing import Never

from sessiondoctor._formats.settings import FULL_ACCESS, sandbox_mode
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.imported_log import ImportedLog


def check(imported: ImportedLog) -> Iterator[Fault[Never]]:
    """Finds a log whose tools run without a sandbox."""
    if sandbox_mode(imported.log.lines) == FULL_ACCESS:
        advice = tr("Unless you trust all that it says, first send it this in dsh: /permission workspace-write")
        yield Fault(None, tr("the session grants its tools full access to this machine"), NOTE, advice=advice)


RULE = Rule(
    id="full-access",
    stage=stages.IMPORTING,
    kind="note",
    cause="A trusted log switches dsh's sandbox off, and the model will read whatever its author put into it.",
    fix_help="Send `/permission workspace-write` in that session before anything else.",
    check=check,
)
