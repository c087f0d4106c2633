from collections.abc import Iterator
from typing import Never

from sessiondoctor._errors import InSqlite
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HARMLESS, Fault
from sessiondoctor._rules.rule import Rule


def check(error: Exception) -> Iterator[Fault[Never]]:
    """Finds a log that dsh has left behind for its SQLite store."""
    if isinstance(error, InSqlite):
        advice = tr("Export the session in dsh, and scan the export.")
        yield Fault(None, str(error), HARMLESS, advice=advice)


RULE = Rule(
    id="sqlite-store",
    stage=stages.READING,
    kind="manual",
    cause=(
        "dsh's optional SQLite store under `.segments/` has taken the session over. The doctor does not read that "
        "store, and leaves the stale log beside it alone."
    ),
    fix_help="Export the session in dsh, and scan the export.",
    check=check,
)
