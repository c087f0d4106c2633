from collections.abc import Iterator

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, NO_OPEN, Fault
from sessiondoctor._rules.file import newer_format
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.log_file import LogFile


def check(file: LogFile) -> Iterator[Fault[LogFile]]:
    """Finds a log that was saved as UTF-16."""
    if file.is_utf16:
        detail = tr("the file was saved as UTF-16, which dsh cannot read")
        yield Fault(HEADER, detail, NO_OPEN, advice=tr("Save it as UTF-8 without a byte order mark."), blocks=True)


RULE = Rule(
    id="wrong-encoding",
    stage=stages.FILE,
    kind="manual",
    cause="The log was saved as UTF-16, as PowerShell's `>` does.",
    fix_help="Save it again as UTF-8.",
    check=check,
    after=[newer_format.RULE],
)
