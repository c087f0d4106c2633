from collections.abc import Iterator
from typing import Never

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, LOSES_HISTORY, NO_LIST, NO_OPEN, NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.recovery import Recovery
from sessiondoctor._words import plural


def _for_rows(recovery: Recovery) -> Fault[Never]:
    what = plural(recovery.rows, "row")
    detail = tr("the log has lost {what}, which {origin} still holds", what=what, origin=recovery.origin)
    fix: Fix[Never] = Fix(tr("Restored {what} from {origin}.", what=what, origin=recovery.origin), None)
    impact = NO_LIST if recovery.has_new_header else NO_OPEN if recovery.was_refused else LOSES_HISTORY
    advice = tr("Whatever was said after that copy was made is not in it.") if recovery.is_open_ended else None
    return Fault(HEADER if recovery.has_new_header else None, detail, impact, fix, advice, means_missing_rows=True)


def check(recovery: Recovery) -> Iterator[Fault[Never]]:
    """Finds rows and attachments that only another copy still has."""
    if recovery.rows:
        yield _for_rows(recovery)
    if recovery.attachments:
        what = plural(recovery.attachments, "attachment")
        fix: Fix[Never] = Fix(tr("Restored {what} from the other copy.", what=what), None)
        yield Fault(None, tr("another copy holds {what} that the session has lost", what=what), NO_SEND, fix)


RULE = Rule(
    id="held-by-a-copy",
    stage=stages.RESTORING,
    kind="safe",
    cause=(
        "A log is damaged, zeroed, cut or empty, or an attachment is lost. The last backup, the doctor's own copies, "
        "or the copy that `fix --from` names still has what is missing."
    ),
    fix_help="Puts it back before any other cure runs, unless the copy went another way than the log.",
    check=check,
)
