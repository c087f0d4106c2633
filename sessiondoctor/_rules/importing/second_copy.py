from collections.abc import Iterator
from typing import Never

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.imported_log import ImportedLog


def check(imported: ImportedLog) -> Iterator[Fault[Never]]:
    """Finds a log that stands beside the home's log of the same id."""
    if imported.why_a_copy:
        yield Fault(None, tr("it is a second copy, since {reason}", reason=imported.why_a_copy), NOTE)


RULE = Rule(
    id="second-copy",
    stage=stages.IMPORTING,
    kind="note",
    cause="The home has a log with the same id, and the imported one cannot take its place without a loss.",
    fix_help="`import` keeps both. Go on in whichever you like.",
    check=check,
)
