import os
from collections.abc import Iterator
from pathlib import PurePosixPath, PureWindowsPath

from sessiondoctor._rules.fault import HEADER, NO_OPEN, Fault
from sessiondoctor._rules.file import missing_header
from sessiondoctor._rules.log_file import LogFile
from sessiondoctor._rules.rule import Rule, Stage


def is_foreign(cwd: str) -> bool:
    return os.name != "nt" and bool(PureWindowsPath(cwd).root) and not PurePosixPath(cwd).is_absolute()


def check(file: LogFile) -> Iterator[Fault]:
    """Finds a session in a store whose workspace is a Windows path, on another system."""
    if file.around.place and isinstance(cwd := file.header.get("cwd"), str) and is_foreign(cwd):
        detail = "the session's workspace is a Windows path, which dsh on this system refuses"
        advice = "Open the session with dsh on Windows, or check a copy of its log outside the store."
        yield Fault(HEADER, detail, NO_OPEN, advice=advice, outside_log=True)


RULE = Rule(
    id="foreign-workspace",
    stage=Stage.FILE,
    kind="manual",
    cause="The session's workspace is a Windows path, and dsh on this system refuses it.",
    cure="Open the session on Windows. Other faults of the log are still repaired.",
    errors=("cwd must be absolute",),
    check=check,
    after=[missing_header.RULE],
)
