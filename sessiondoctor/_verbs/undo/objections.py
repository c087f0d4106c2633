"""Why a change should not be taken back without --force."""

from collections.abc import Iterator
from itertools import islice
from typing import Never

from sessiondoctor._codec.log_text import LogText, read_log
from sessiondoctor._conversation.comparing import ALL_BUT_MESSAGES, missing_from
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._paths import plain
from sessiondoctor._repair.outcomes import finding_of
from sessiondoctor._results import Finding
from sessiondoctor._rules import notices
from sessiondoctor._rules.fault import HARMLESS, NOTE, Fault
from sessiondoctor._store.reading import readable_lines
from sessiondoctor._verbs.undo.reversal import Reversal, WrittenLog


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


def _changes_since(reversal: Reversal) -> Iterator[Fault[Never]]:
    """Logs that have gone on since the run, or are gone. What dsh adds on opening a chat does not count."""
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


def _is_only_copy(reversal: Reversal, log: WrittenLog) -> bool:
    """True if the logs that the undo leaves lack a message of this one. The cheapest comparison comes first."""
    if reversal.has_its_archive(log.step):
        return False
    own_lines = readable_lines(log.path, DECODED_BYTES)

    def hold_all(copies: list[LogText]) -> bool:
        # The run may have changed anything else, and taking that back is what undo is for.
        has_any = any(copy.lines or log.step.before for copy in copies)
        return has_any and not missing_from((copy.lines for copy in copies), own_lines, accepting=ALL_BUT_MESSAGES)

    remaining = ((data, read_log(data)) for data in reversal.remaining_copies(log))
    copies = list(islice(remaining, 1))
    if hold_all([text for _, text in copies]):
        return False
    copies += remaining
    if len(copies) > 1 and hold_all([text for _, text in copies]):
        return False
    searched = [read_log(data, bit_search=lambda done, total: None) for data, text in copies if text.damage]
    return not (searched and hold_all([*(text for _, text in copies), *searched]))


def _only_copies(reversal: Reversal) -> Iterator[Fault[Never]]:
    """A log or an attachment that the run wrote, and whose source has since been removed or holds less."""
    advice = tr("Put that file back first. With --force, undo goes ahead, and keeps a copy of what it removes.")
    for log in reversal.logs:
        if not (log.is_gone or log.has_gone_on or log.successors) and _is_only_copy(reversal, log):
            detail = tr(
                "{name} is now the only copy: the log that it was made from is gone, or holds less", name=log.path.name
            )
            yield Fault(None, detail, HARMLESS, advice=advice)
    # The first releases did not record where an attachment came from.
    for step in reversal.attachments[:1]:
        if step.made_from and not reversal.has_its_source(step):
            detail = tr(
                "the attachment is now the only copy: {path} is gone, or has changed", path=plain(step.made_from[0])
            )
            yield Fault(None, detail, HARMLESS, advice=advice)


def objections_to(reversal: Reversal) -> tuple[Finding, ...]:
    changed = (finding_of(notices.CHANGED_SINCE_RUN, fault) for fault in _changes_since(reversal))
    return (*changed, *(finding_of(notices.ONLY_COPY, fault) for fault in _only_copies(reversal)))
