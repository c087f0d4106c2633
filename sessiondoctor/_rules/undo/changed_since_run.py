from collections.abc import Iterator
from typing import Never

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HARMLESS, NOTE, Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.reversal import Reversal, WrittenLog


def _for_a_missing_log(log: WrittenLog, run: int) -> Fault[Never]:
    if log.has_moved:
        detail = tr("the session has been moved since run {run:04}; undo that first", run=run)
        return Fault(None, detail, HARMLESS)
    if log.is_session_gone:
        detail = tr("the session is gone: it has been deleted since run {run:04}", run=run)
    else:
        detail = tr("{name} is gone: it has been deleted since run {run:04}", name=log.path.name, run=run)
    if log.step.before is None:  # the run made it, so there is nothing to bring back
        return Fault(None, detail, NOTE)
    return Fault(None, detail, HARMLESS, advice=tr("With --force, undo brings it back as it was before the run."))


def check(reversal: Reversal) -> Iterator[Fault[Never]]:
    """Finds logs that have gone on since the run, or are gone. What dsh adds on opening a chat does not count."""
    advice, run = tr("With --force, undo goes ahead, and keeps a copy of what it replaces."), reversal.change.run
    for log in reversal.logs:
        if log.is_gone:
            yield _for_a_missing_log(log, run)
        elif log.has_gone_on:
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
    stage=stages.UNDO,
    kind="manual",
    cause="`undo` found the session changed since the run, or gone. Merely opening its chat does not count.",
    fix_help="`doctor undo --force` goes ahead.",
    loses="The newer turns, from dsh's view; a copy stays in the run's folder.",
    check=check,
)
