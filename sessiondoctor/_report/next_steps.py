"""The end of a report: puts the next steps into words and commands."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sessiondoctor._formats.format import MIGRATION_TARGETS, releases_of
from sessiondoctor._language import tr, tr_later
from sessiondoctor._own_command import own_command
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page, Style, short_path, width
from sessiondoctor._report.sessions import by_rule
from sessiondoctor._report.shared_causes import own_first
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run.advice import NextStep, Task, by_task, next_steps
from sessiondoctor._store.target_dsh import TargetDsh

_COPIES_SHOWN = 3
_SESSIONS_SHOWN = 5
_PLAIN_HINTS = {
    Task.FREE_SPACE: tr_later("free some disk space, and run this command again before you start dsh"),
    Task.QUIT_DSH: tr_later("quit dsh, then run this command again"),
    Task.DROP_DRY_RUN: tr_later("quit dsh, then run this command without --dry-run"),
    Task.MOVE: tr_later("run the move command above, with the project's folder in place of NEW_FOLDER"),
    Task.ALLOW: tr_later("each --allow repair above loses something. If you accept that, run its command."),
    Task.MOVE_OUT: tr_later("then move the old session's folder out of the store"),
    Task.REPEAT: tr_later("then run this command again"),
}


class Hint(NamedTuple):
    words: str
    command: str = ""


def _for_fixing(sessions: Sequence[SessionResult], invocation: Invocation) -> Iterator[Hint]:
    if stored := [session for session in sessions if session.home]:
        # A stray outside the target is cured only when the whole home is named.
        homes = {session.home or "" for session in stored if session.id is None}
        paths = [short_path(home) for home in sorted(homes) if not invocation.is_usual_home(home)]
        whole = Invocation(invocation.home_choice, paths, invocation.target, dsh=invocation.dsh)
        scope = whole if homes and invocation.paths else invocation
        yield Hint(tr("quit dsh, then run"), scope.command("fix", "--backup"))
    copies = {session.file: session for session in sessions if not session.home}
    for session in list(copies.values())[:_COPIES_SHOWN]:
        yield Hint(tr("for a repaired copy, run"), invocation.command("fix", session=session))


def _for_a_release(step: NextStep, invocation: Invocation) -> Hint:
    if step.target_format:
        invocation = invocation._replace(dsh=None, target=TargetDsh(step.target_format, "option"))
        words = tr("to stay on dsh {releases}, run", releases=releases_of(step.target_format))
        return Hint(words, invocation.command("fix"))
    if invocation.target.is_known and invocation.target_format in MIGRATION_TARGETS:
        return Hint(tr("quit dsh, then run"), invocation.command("migrate"))
    return Hint(tr("for a newer dsh, run"), invocation._replace(dsh=None).command("migrate"))


def _hints_for(task: Task, steps: Sequence[NextStep], invocation: Invocation, then: str) -> Iterable[Hint]:
    sessions = own_first(step.session for step in steps if step.session)
    match task:
        case Task.CONNECT_BACKUP:
            return [Hint(tr("connect the disk of your backup, then run"), invocation.command("fix"))]
        case Task.FIX:
            return _for_fixing(sessions, invocation)
        case Task.MIGRATE | Task.STAY:
            return [_for_a_release(steps[0], invocation)]
        case Task.MOVE if invocation.importing:  # whose notes are counted, and so may lack the commands
            words = tr("replace NEW_FOLDER with your project's folder on this machine, and run")
            commands = list(dict.fromkeys(map(invocation.move_command, sessions)))
            return (Hint(words, command) for command in commands[:_SESSIONS_SHOWN])
        case Task.TEST_THE_SETUP:
            return [Hint(tr("do the test above in dsh, then run"), invocation.command("scan"))]
        case Task.REWIND:
            words = tr("to go on from before the fault, run")
            return (Hint(words, invocation.command("rewind", session=each)) for each in sessions[:_SESSIONS_SHOWN])
        case Task.RESCUE:
            words = tr("you can also continue in a new chat that has only the text:")
            return (Hint(words, invocation.command("rescue", session=each)) for each in sessions[:_SESSIONS_SHOWN])
        case Task.RESCUE_INSTEAD:
            command = (
                own_command("rescue", "SESSION") if sessions[1:] else invocation.command("rescue", session=sessions[0])
            )
            return [Hint(tr("or, to continue in a new chat that has only the text, run"), command)]
        case Task.CONTINUE:
            return [Hint(then)]
    return [Hint(tr(_PLAIN_HINTS[task]))]


def write_hints(page: Page, steps: Iterable[Hint]) -> None:
    """A command that does not fit beside its words gets a line of its own, so that it stays whole."""
    label = tr("Next: ")
    margin = " " * width(label)
    for nth, (words, command) in enumerate(steps):
        lead: tuple[str, Style] = (label if nth == 0 else margin, "heading")
        if command and width(f"{label}{words}  {command}") <= page.columns:
            page.line(lead, words, "  ", (command, "good"))
            continue
        page.line(lead, words)
        if command:
            page.line(margin, "  ", (command, "good"))


def _write_title_hint(page: Page, report: Report) -> None:
    """The doctor puts an English label before the title of a session that it makes, in any language."""
    created = (session for session in report.sessions if session.outcome == "created" and report.command != "import")
    labels = (re.match(r"[A-Z][A-Za-z0-9 ]*(?=: )", session.title or "") for session in created)
    for label in dict.fromkeys(label[0] for label in labels if label and not report.dry_run):
        page.paragraph(tr("In dsh's sidebar, look for the title that starts with {label}.", label=f'"{label}"'))


def write_next_steps(page: Page, report: Report, invocation: Invocation, then: str = "") -> None:
    """`then` says what to do in dsh with the sessions that the verb has changed."""
    _write_title_hint(page, report)
    worst = [session for session in report.sessions if session.health == "stuck"] or report.sessions
    spread = Counter(rule for session in worst for rule in by_rule(session.problems))
    if spread:
        page.line(tr("Why:  "), own_command("explain", spread.most_common(1)[0][0]))
    tasks = by_task(next_steps(report)).items()
    write_hints(page, (hint for task, steps in tasks for hint in _hints_for(task, steps, invocation, then)))
