from collections.abc import Iterator
from typing import Never

from sessiondoctor._errors import InSqlite, OutOfReach, OverLimit
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HARMLESS, HEADER, Fault
from sessiondoctor._rules.rule import Rule


def check(error: Exception) -> Iterator[Fault[Never]]:
    """Finds a log that the system does not let us read."""
    if not isinstance(error, OverLimit | InSqlite | OutOfReach):
        yield Fault(HEADER, tr("the log was not checked: {error}", error=error), HARMLESS)


RULE = Rule(
    id="unreadable-file",
    stage=stages.READING,
    kind="manual",
    cause="The log is not a regular file, or the system refuses to read it.",
    fix_help="Mend the file or its permissions.",
    check=check,
)
