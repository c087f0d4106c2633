from collections.abc import Iterator
from typing import Never

from sessiondoctor._errors import OverLimit
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HARMLESS, HEADER, Fault
from sessiondoctor._rules.rule import Rule


def check(error: Exception) -> Iterator[Fault[Never]]:
    """Finds a log that is larger, longer or deeper than the doctor agrees to read."""
    if isinstance(error, OverLimit):
        yield Fault(HEADER, tr("the log was not checked: {error}", error=error), HARMLESS)


RULE = Rule(
    id="over-limit",
    stage=stages.READING,
    kind="manual",
    cause="The log is beyond one of the doctor's limits, so it was not checked.",
    fix_help="`--max-size` raises the limit on size.",
    check=check,
)
