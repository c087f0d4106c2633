from collections.abc import Iterator

from msgspec import structs

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, NO_OPEN, Fault, Line
from sessiondoctor._rules.file import damaged_frame
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.log_file import LogFile
from sessiondoctor._words import plural


def check(file: LogFile) -> Iterator[Fault[LogFile]]:
    """Finds a byte order mark, and blank lines."""

    def tidied() -> list[LogFile]:
        return [structs.replace(file, has_byte_order_mark=False, blank_lines=())]

    if file.has_byte_order_mark:
        yield Fault(HEADER, tr("the file starts with a byte order mark"), NO_OPEN, Fix.safe(tr("Removed it."), tidied))
    # In a plain log dsh stops at a blank line, which matters only if something follows.
    if file.blank_lines and file.lines and (file.compressed or file.blank_lines[0] < file.line_numbers[-1]):
        detail = tr("the file has {lines}", lines=plural(len(file.blank_lines), "blank line"))
        yield Fault(Line(file.blank_lines[0]), detail, NO_OPEN, Fix.safe(tr("Removed blank lines."), tidied))


RULE = Rule(
    id="editor-debris",
    stage=stages.FILE,
    kind="safe",
    cause="An editor left a byte order mark or blank lines. CRLF is harmless.",
    fix_help="Removes them.",
    errors=("line is not valid JSON", "unparsable committed event"),
    check=check,
    after=[damaged_frame.RULE],
)
