from collections.abc import Iterator

from sessiondoctor._formats.directories import is_foreign
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, NO_OPEN, Fault
from sessiondoctor._rules.file import missing_header
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.log_file import LogFile


def check(file: LogFile) -> Iterator[Fault[LogFile]]:
    """Finds a session in a store whose workspace is a Windows path, on another system."""
    if file.context.stored and isinstance(cwd := file.header.get("cwd"), str) and is_foreign(cwd):
        detail = tr("the session's workspace is a Windows path, which dsh on this system refuses")
        advice = tr("Say where the project is on this machine.")
        yield Fault(HEADER, detail, NO_OPEN, advice=advice, outside_log=True, is_cured_by_move=True)


RULE = Rule(
    id="foreign-workspace",
    stage=stages.FILE,
    kind="manual",
    cause="The session's workspace is a Windows path, and dsh on this system refuses it.",
    fix_help="`doctor move OLD NEW` gives the sessions the project's place on this machine.",
    errors=("cwd must be absolute",),
    check=check,
    after=[missing_header.RULE],
)
