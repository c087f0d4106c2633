from collections.abc import Iterator

from msgspec import structs

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, NO_LIST, Fault
from sessiondoctor._rules.file import missing_header
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.log_file import LogFile


def check(file: LogFile) -> Iterator[Fault[LogFile]]:
    """Finds a file that is not compressed as its name says, or whose first frame holds more than the header."""

    def framed() -> list[LogFile]:
        return [structs.replace(file, compressed=file.context.compressed, header_alone=True)]

    if file.compressed != file.context.compressed:
        detail = (
            tr("the file is compressed, but not named so")
            if file.compressed
            else tr("the file is named .zstd, but is plain")
        )
        yield Fault(
            HEADER, detail, NO_LIST, Fix.safe(tr("Rewrote the file with the compression that its name says."), framed)
        )
    elif not file.header_alone:
        fix = Fix.safe(tr("Wrote the header in a frame of its own."), framed)
        yield Fault(HEADER, tr("the first frame is not exactly the header"), NO_LIST, fix)


RULE = Rule(
    id="header-frame",
    stage=stages.FILE,
    kind="safe",
    cause="The log was recompressed as one frame, or is not compressed as its name says.",
    fix_help="Writes it with the header in a frame of its own.",
    errors=("first frame is not exactly one header line", "invalid frame magic at byte 0"),
    is_the_usual_cause=True,
    check=check,
    after=[missing_header.RULE],
)
