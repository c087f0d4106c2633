import re
from collections.abc import Iterator

from sessiondoctor import _sandbox
from sessiondoctor._formats.directories import is_foreign
from sessiondoctor._formats.messages import body_of, texts_in
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.failures import failures
from sessiondoctor._rules.fault import NO_SEND, NOTE, Fault
from sessiondoctor._rules.file import foreign_workspace
from sessiondoctor._rules.rule import AnyRule, LaterCheck, Rule
from sessiondoctor._rules.shared.own_dsh import refused_for
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._store import files

_NO_SHELL = re.compile(r"spawn \S+ ENOENT")


def _has_failed_for_it(exam: Exam) -> bool:
    """From 0.2 the turn fails. Before, it goes on, but no tool can start a program."""
    if any(RULE in failure.rules for failure in exam.shared(failures)):
        return True
    last_turn = range(exam.turns.all[-1].start_row if exam.turns.all else 0, len(exam.kinds))
    results = (row for row in last_turn if exam.kinds[row] == "tool/result" and row not in exam.unfollowed)
    bodies = (body_of(exam.current_event(row)) for row in results)
    return any(body.get("isError") and _NO_SHELL.search("".join(texts_in(body["content"]))) for body in bodies)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a session in a store whose workspace folder is gone. A path of another system is another fault."""
    cwd = exam.log.header.get("cwd")
    if exam.context.stored is None or not isinstance(cwd, str) or is_foreign(cwd) or files.is_folder(cwd):
        return
    if _sandbox.may_hide(cwd):
        detail = tr("the project's folder cannot be seen from dsh's shell, whose sandbox may hide it")
        advice = tr("To have it checked, run this command in a terminal of your own.")
        yield Fault(None, detail, NOTE, advice=advice, outside_log=True)
        return
    advice = tr("Restore the folder, or say where the project is now.")
    if _has_failed_for_it(exam):
        detail = tr("the project's folder is gone, and turns fail for it")
        yield Fault(None, detail, NO_SEND, advice=advice, outside_log=True, is_cured_by_move=True, blame="setup")
    elif exam.context.target_format.needs_workspace:
        detail = tr("the project's folder is gone, and from 0.2 dsh runs no turn without it")
        impact = NO_SEND if refused_for(RULE, *exam.context.dsh_answers) else NOTE
        yield Fault(None, detail, impact, advice=advice, outside_log=True, is_cured_by_move=True)


RULE: AnyRule = Rule(
    id="missing-workspace",
    stage=stages.FILE,
    kind="note",
    cause=(
        "The project folder was moved, and from 0.2 dsh runs no turn without it. Once a turn has failed for it, it "
        "is a problem."
    ),
    fix_help="`doctor move OLD NEW` gives the sessions the new place. Restoring the folder also works.",
    errors=("directory does not exist", "spawn bash ENOENT"),
    check=None,
    later_checks=[LaterCheck(stages.REQUEST, check)],
    is_outside_history=True,
    after=[foreign_workspace.RULE],
)
