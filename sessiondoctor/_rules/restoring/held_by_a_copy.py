from collections.abc import Iterator
from typing import Never

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.recovery import Recovery
from sessiondoctor._words import plural


def check(recovery: Recovery) -> Iterator[Fault[Never]]:
    """Finds rows and attachments that only the other copy still has."""
    for number, what in (
        (recovery.rows, plural(recovery.rows, "row")),
        (recovery.attachments, plural(recovery.attachments, "attachment")),
    ):
        if number:
            fix: Fix[Never] = Fix(tr("Restored {what} from the other copy.", what=what), None)
            yield Fault(None, tr("another copy holds {what} that the session has lost", what=what), LOSES_HISTORY, fix)


RULE = Rule(
    id="held-by-a-copy",
    stage=stages.RESTORING,
    kind="safe",
    cause="Rows or attachments are lost or damaged, and the copy that `fix --from` names still has them.",
    fix_help="Puts them back, where the rows on both sides of the hole, or an attachment's hash, prove them the same.",
    check=check,
)
