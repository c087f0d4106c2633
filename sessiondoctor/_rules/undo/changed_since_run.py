from collections.abc import Iterator

from sessiondoctor._language import tr
from sessiondoctor._rules.fault import HARMLESS, Fault
from sessiondoctor._rules.rule import Rule, Stage
from sessiondoctor._rules.views.reversal import Reversal


def check(reversal: Reversal) -> Iterator[Fault]:
    """Finds logs that have gone on since the run. What dsh adds when a chat is merely opened does not count."""
    advice, run = tr("With --force, undo goes ahead, and keeps a copy of what it replaces."), reversal.change.run
    for log in reversal.logs:
        if log.has_gone_on:
            yield Fault(
                None, tr("{name} has changed since run {run:04}", name=log.path.name, run=run), HARMLESS, advice=advice
            )
        elif log.successors:
            detail = tr(
                "the session has gone on in {name} since run {run:04}", name=log.successors[-1].path.name, run=run
            )
            yield Fault(None, detail, HARMLESS, advice=advice)


RULE = Rule(
    id="changed-since-run",
    stage=Stage.UNDO,
    kind="manual",
    cause="`undo` found that the session has changed since the run. Merely opening its chat does not count.",
    fix_help="`doctor undo --force` goes ahead.",
    loses="The newer turns, from dsh's view; a copy stays in the run's folder.",
    check=check,
)
