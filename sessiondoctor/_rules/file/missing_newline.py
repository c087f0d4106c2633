from collections.abc import Iterator

from msgspec import structs

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, NO_OPEN, Fault, Line
from sessiondoctor._rules.file import damaged_frame
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.log_file import LogFile


def check(file: LogFile) -> Iterator[Fault[LogFile]]:
    """Finds a whole last line that does not end in a line feed, or only does so in a torn frame."""

    def terminated() -> list[LogFile]:
        return [structs.replace(file, lacks_line_feed=False, torn_mid_line=False)]

    # dsh never reads a loose plain log, and editors often leave the last line feed out.
    if file.lacks_line_feed and (file.compressed or file.context.stored):
        impact = NO_OPEN if file.compressed or len(file.lines) == 1 else LOSES_HISTORY
        fix = Fix.safe(tr("Added it."), terminated)
        yield Fault(Line(file.line_numbers[-1]), tr("the last line has no line feed"), impact, fix)
    elif file.torn_mid_line and file.lines:
        fix = Fix.safe(tr("Completed the line from the torn frame."), terminated)
        yield Fault(Line(file.line_numbers[-1]), tr("the last whole frame ends in the middle of a line"), NO_OPEN, fix)


RULE = Rule(
    id="missing-newline",
    stage=stages.FILE,
    kind="safe",
    cause="The last line is whole, but has no line feed.",
    fix_help="Adds it.",
    errors=("complete frame contains a torn JSONL record",),
    check=check,
    after=[damaged_frame.RULE],
)
