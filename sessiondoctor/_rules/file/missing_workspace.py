import os
from collections.abc import Iterator

from sessiondoctor._rules.fault import HEADER, NOTE, Fault
from sessiondoctor._rules.file import foreign_workspace
from sessiondoctor._rules.log_file import LogFile
from sessiondoctor._rules.rule import Rule, Stage


def check(file: LogFile) -> Iterator[Fault]:
    """Finds a session in a store whose workspace folder is gone."""
    cwd, around = file.header.get("cwd"), file.around
    if around.place and around.target.needs_workspace and isinstance(cwd, str) and not os.path.isdir(cwd):
        detail = "the workspace folder is gone, and from 0.2 dsh runs no turn without it"
        yield Fault(HEADER, detail, NOTE, advice="Restore the folder, or put a link to its new place there.")


RULE = Rule(
    id="missing-workspace",
    stage=Stage.FILE,
    kind="note",
    cause="The project folder was moved, and from 0.2 dsh runs no turn without it.",
    cure="There is no cure in the log. Restore the folder, or put a link there.",
    errors=("directory does not exist", "spawn bash ENOENT"),
    check=check,
    is_outside_history=True,
    superseded_by=[foreign_workspace.RULE],
)
