from collections.abc import Iterator, Sequence
from typing import Never

from sessiondoctor._codec.log_text import read_log
from sessiondoctor._codec.slices import Slices
from sessiondoctor._conversation.comparing import ALL_BUT_MESSAGES, missing_from
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._paths import plain
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HARMLESS, Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.reversal import Reversal, WrittenLog
from sessiondoctor._store.reading import readable_lines


def _readings(copies: Iterator[Slices]) -> Iterator[Sequence[bytes]]:
    """The lines of each. Last come those of frames with one wrong bit, which the run may have recovered."""
    damaged = []
    for data in copies:
        text = read_log(data)
        yield text.lines
        if text.damage:
            damaged.append(data)
    for data in damaged:
        yield read_log(data, bit_search=lambda done, total: None).lines


def _is_only_copy(reversal: Reversal, log: WrittenLog) -> bool:
    if reversal.has_its_archive(log.step):
        return False
    own_lines, copies = readable_lines(log.path, DECODED_BYTES), []
    for lines in _readings(reversal.remaining_copies(log)):
        copies.append(lines)
        # The run may have changed anything else, and taking that back is what undo is for.
        if (lines or log.step.before) and not missing_from(copies, own_lines, accepting=ALL_BUT_MESSAGES):
            return False
    return True


def check(reversal: Reversal) -> Iterator[Fault[Never]]:
    """Finds a log or an attachment that the run wrote, and whose source has since been removed or holds less."""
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


RULE = Rule(
    id="only-copy",
    stage=stages.UNDO,
    kind="manual",
    cause="`undo` would take away messages or an attachment that a run brought in, whose source no longer has them.",
    fix_help="Put the source back. `doctor undo --force` goes ahead.",
    loses="The messages or the attachment, from dsh's view; a copy stays in the run's folder.",
    check=check,
)
