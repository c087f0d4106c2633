from collections.abc import Iterator

from sessiondoctor._conversation.comparing import Holdings
from sessiondoctor._conversation.messages import prompts_and_replies
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._rules.fault import HARMLESS, Fault
from sessiondoctor._rules.rule import Rule, Stage
from sessiondoctor._rules.undo import changed_since_run
from sessiondoctor._rules.views.reversal import Reversal, WrittenLog
from sessiondoctor._store import files
from sessiondoctor._store.reading import readable_lines


def _has_its_source(log: WrittenLog) -> bool:
    if log.step.made_from is None:
        return False
    path, digest = log.step.made_from
    return path.is_file() and files.hash_of(path) == digest


def _is_only_copy(reversal: Reversal, log: WrittenLog) -> bool:
    if _has_its_source(log):
        return False
    others = list(reversal.remaining_copies(log))
    holdings = Holdings(others)
    return not any(others) or not all(
        map(holdings.has_the_origin_of, prompts_and_replies(readable_lines(log.path, DECODED_BYTES)))
    )


def check(reversal: Reversal) -> Iterator[Fault]:
    """Finds a log that the run created, and whose source has since been removed or has lost messages."""
    for log in reversal.logs:
        if log.step.before is None and _is_only_copy(reversal, log):
            detail = tr(
                "{name} is now the only copy: the log that it was made from is gone, or holds less", name=log.path.name
            )
            advice = tr("Put that log back first. With --force, undo goes ahead, and keeps a copy of what it removes.")
            yield Fault(None, detail, HARMLESS, advice=advice)


RULE = Rule(
    id="only-copy",
    stage=Stage.UNDO,
    kind="manual",
    cause="`undo` would remove a log that a run created, but the log that it was made from is gone or holds less.",
    fix_help="Put the source back. `doctor undo --force` goes ahead.",
    loses="The session, from dsh's view; a copy stays in the run's folder.",
    check=check,
    superseded_by=[changed_since_run.RULE],
)
