"""The terminal's account of `move` and `import`."""

import os
from collections.abc import Sequence

from sessiondoctor._report.change_text import LISTED_ONE_BY_ONE, cures_of, first_steps, has_written, undo_hints
from sessiondoctor._report.page import Page, home_relative
from sessiondoctor._report.scan_text import closing, note_section, problem_sections
from sessiondoctor._report.sessions import Request
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._words import plural


def _named(page: Page, heading: str, sessions: Sequence[SessionResult], request: Request) -> None:
    """Subagents go along with their sessions, so they are only counted."""
    if not sessions:
        return
    page.line((heading, "good"))
    own = [session for session in sessions if not session.subagent or session.cured]
    shown = own if request.verbose else [s for nth, s in enumerate(own) if nth < LISTED_ONE_BY_ONE or s.cured]
    for session in shown:
        cures_of(page, session, request)
    if len(sessions) > len(shown):
        page.line(f"  And {len(sessions) - len(shown):,} more, subagents included.")


def _with_outcome(report: Report, outcome: str) -> list[SessionResult]:
    return [session for session in report.sessions if session.outcome == outcome and session.home and session.id]


def _ending(page: Page, report: Report, request: Request, done: Sequence[SessionResult]) -> None:
    problem_sections(page, report, request)
    note_section(page, report.sessions, request)
    page.line()
    if report.dry_run:
        page.line("Dry run: nothing was changed.")
    elif not has_written(report):
        page.line("Nothing was changed.")
    undo_hints(page, report, "Record: ")
    closing(
        page, report, request, first_steps(report, done, "start dsh and continue. If it was running, restart it first.")
    )


def moved(page: Page, report: Report, request: Request, new: str) -> None:
    done = _with_outcome(report, "moved")
    verb = "Would move" if report.dry_run else "Moved"
    _named(page, f"{verb} {plural(len(done), 'session')} to {home_relative(new)}", done, request)
    if not done and not report.exit_code:
        page.line(f"The sessions are in {home_relative(new)} already.")
    for gone in sorted(
        {session.workspace for session in done if session.workspace and not os.path.isdir(session.workspace)}
    ):
        page.paragraph(f"{home_relative(gone)} does not exist yet, and dsh needs it.", style="warn")
    _ending(page, report, request, done)


def imported(page: Page, report: Report, request: Request) -> None:
    new, updated, there = (_with_outcome(report, outcome) for outcome in ("created", "updated", "unchanged"))
    verb = "Would import" if report.dry_run else "Imported"
    _named(page, f"{verb} {plural(len(new), 'session')}", new, request)
    _named(page, f"{verb} newer turns of {plural(len(updated), 'session')}", updated, request)
    if there:
        page.line(f"Already in this home: {plural(len(there), 'session')}")
    if left := [session for session in report.sessions if session.home is None]:
        page.line((f"Not imported, for the reasons below: {plural(len(left), 'log')}", "bad"))
    _ending(page, report, request, new + updated)
