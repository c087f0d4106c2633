"""The end of the bare command: what was done, what is left, what to do in dsh, and how to undo."""

from collections.abc import Sequence
from pathlib import Path

from sessiondoctor._formats.format import NEWEST
from sessiondoctor._guide import text
from sessiondoctor._guide.state import Visited, troubles_of
from sessiondoctor._language import tr
from sessiondoctor._report.change_text import has_written, runs_of
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._report.sessions import sentence, write_calls_that_may_have_run
from sessiondoctor._report.shared_causes import what_keeps_causing
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run.advice import Task, breaks_the_list


def _repairs(visits: Sequence[Visited]) -> list[Report]:
    return [
        report for visited in visits for report in visited.reports if report.command != "undo" and has_written(report)
    ]


def _has_undone(visits: Sequence[Visited]) -> bool:
    return any(report.command == "undo" and has_written(report) for visited in visits for report in visited.reports)


def _results(visited: Visited) -> list[SessionResult]:
    return [session for report in visited.reports for session in report.sessions]


def _write_repaired(page: Page, visits: Sequence[Visited]) -> None:
    repaired = []
    for visited in visits:
        still_ill = {session.id or session.file for session in visited.sessions}
        repaired += [(visited, each) for each in visited.at_first if (each.id or each.file) not in still_ill]
    if not repaired:
        return
    page.line()
    page.line((tr("Repaired:"), "good"))
    for visited, session in repaired:
        if not session.subagent:
            text.write_title(page, session)
            own = (result for result in _results(visited) if session.id and result.id == session.id)
            write_calls_that_may_have_run(page, (cured for result in own for cured in result.cured))
    text.write_titles(page, [session for _, session in repaired if session.subagent])
    cures = [cured for visited in visits for result in _results(visited) for cured in result.cured]
    for advice in what_keeps_causing(cures):
        page.paragraph(advice, 2)


def _write_new_sessions(page: Page, visits: Sequence[Visited]) -> None:
    new = [session for visited in visits for session in visited.created]
    for visited in visits:
        new += (visited.earlier_copies[each.id] for each in visited.sessions if each.id in visited.earlier_copies)
    if new:
        page.line()
        page.paragraph(
            tr("To go on, look for these titles in dsh's sidebar. They start with an English word:"), style="good"
        )
        text.write_titles(page, new)


def _write_ways_on(page: Page, sessions: Sequence[SessionResult], visited: Visited) -> None:
    to_allow, to_move = (
        [each for each, _ in visited.due(task) if each in sessions] for task in (Task.ALLOW, Task.MOVE)
    )
    if to_allow:
        page.paragraph(tr("To have it repaired at the cost that was named, start the doctor again, and answer y."), 4)
    if moves := dict.fromkeys(map(visited.invocation.move_command, to_move)):
        page.paragraph(tr("Put the project's folder for NEW_FOLDER, and run:"), 4)
        for command in moves:
            page.line("      ", (command, "good"))
    for session in (session for session in sessions if session.id in visited.copies):
        page.paragraph(tr("It has a copy now. So that dsh works again, move this folder to your desktop:"), 4)
        page.line("      ", short_path(str(Path(session.file).parent)))


def _write_unrepaired(page: Page, visited: Visited) -> None:
    page.line()
    page.paragraph(tr("Not repaired, in {path}", path=short_path(str(visited.store))), style="heading")
    failures = {result.file: result.error for result in _results(visited) if result.error}
    for harm, sessions in text.by_harm(visited.left).items():
        page.paragraph(harm, style="warn")
        text.write_titles(page, sessions)
        for error in dict.fromkeys(filter(None, (each.error or failures.get(each.file) for each in sessions))):
            page.paragraph(sentence(error), 4)
        for advice in what_keeps_causing([trouble for session in sessions for trouble in troubles_of(session)]):
            page.paragraph(advice, 4)
        _write_ways_on(page, sessions, visited)
    page.line(tr("For the details, run:"))
    page.line("  ", (visited.invocation.command("scan"), "good"))


def _write_how_to_undo(page: Page, visits: Sequence[Visited]) -> None:
    if runs := [run for report in _repairs(visits) for run in runs_of(report)]:
        page.paragraph(tr("To undo, start the doctor again, and it will offer to. Or run, in this order:"))
        for home, run in reversed(runs):
            page.line("  ", visits[0].invocation.undo_command(home, run))


def write(page: Page, visits: Sequence[Visited]) -> None:
    _write_repaired(page, visits)
    _write_new_sessions(page, visits)
    for visited in visits:
        if visited.left and not _has_undone([visited]):
            _write_unrepaired(page, visited)
    page.line()
    if not _repairs(visits) and not _has_undone(visits):
        page.line(tr("Nothing was changed."))
    elif not _repairs(visits):
        page.paragraph(tr("Undone. If dsh is running, restart it."), style="heading")
    elif not all(breaks_the_list(visited.left) for visited in visits if visited.reports):
        words = tr("Now start dsh, open the session and send a message. If dsh is running, quit it and start it again.")
        page.paragraph(words, style="heading")
    _write_how_to_undo(page, visits)
    by_the_logs = (
        each for each in visits if each.invocation.dsh is None and each.invocation.target_format is not NEWEST
    )
    if any(not visited.at_first and not visited.reports for visited in by_the_logs):
        page.paragraph(
            tr(
                "If a session has stopped working since you updated dsh, say hello in a new chat, and then start the "
                "doctor again. That tells it which dsh you have."
            ),
            style="faint",
        )


def write_after_a_stop(page: Page, visits: Sequence[Visited]) -> None:
    page.line()
    page.paragraph(tr("Stopped. Nothing more will be changed, and each log is either as it was or wholly repaired."))
    _write_new_sessions(page, visits)
    _write_how_to_undo(page, visits)
