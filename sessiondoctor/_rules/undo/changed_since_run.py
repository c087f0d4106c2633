from collections.abc import Iterator

from sessiondoctor._rules.fault import HARMLESS, Fault
from sessiondoctor._rules.reversal import Reversal
from sessiondoctor._rules.rule import Rule, Stage


def check(reversal: Reversal) -> Iterator[Fault]:
    """Finds logs that have gone on since the run. What dsh adds when a chat is merely opened does not count."""
    advice, run = "With --force, undo goes ahead, and keeps a copy of what it replaces.", reversal.change.run
    for log in reversal.logs:
        if log.has_gone_on:
            yield Fault(None, f"{log.path.name} has changed since run {run:04}", HARMLESS, advice=advice)
        elif log.successors:
            detail = f"the session has gone on in {log.successors[-1].path.name} since run {run:04}"
            yield Fault(None, detail, HARMLESS, advice=advice)


RULE = Rule(
    id="changed-since-run",
    stage=Stage.UNDO,
    kind="manual",
    cause="`undo` found that the session has changed since the run. Merely opening its chat does not count.",
    cure="`doctor undo --force` goes ahead.",
    loses="The newer turns, from dsh's view; a copy stays in the run's folder.",
    check=check,
)
