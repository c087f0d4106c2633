"""The terminal's account of an undo, and of the runs that can be undone."""

from collections.abc import Sequence

from sessiondoctor._commands.undo import RunSummary
from sessiondoctor._report.change_text import LISTED_ONE_BY_ONE, has_written
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._report.scan_text import problem_sections
from sessiondoctor._report.sessions import Request, name_line
from sessiondoctor._results import Report
from sessiondoctor._words import plural


def undone(page: Page, report: Report, request: Request) -> None:
    if not report.sessions:
        page.line("Nothing to undo: no run with a backup still stands.")
        return
    restored = [session for session in report.sessions if session.outcome == "restored"]
    if restored:
        runs = sorted({f"{change.run:04}" for session in restored for change in session.changes})
        verb = "Would undo" if report.dry_run else "Undid"
        page.line((f"{verb} run {', '.join(runs)} for {plural(len(restored), 'session')}", "good"))
    brief = len(restored) > LISTED_ONE_BY_ONE and not request.verbose
    for session in restored:
        if not brief or any(change.backup for change in session.changes):
            name_line(page, session, request)
        for change in session.changes:
            if change.backup:
                page.line(
                    "    A copy would be kept in " if report.dry_run else "    What it replaced is kept in ",
                    short_path(change.backup),
                )
    problem_sections(page, report, request)
    if relatives := [session for session in report.sessions if session.outcome == "unchanged" and not session.findings]:
        page.line()
        page.paragraph("Left alone too, since a session and its subagents go back together or not at all", style="warn")
        for session in relatives:
            name_line(page, session, request)
    page.line()
    if report.dry_run:
        page.line("Dry run: nothing was changed.")
    if any(session.outcome == "in-use" for session in report.sessions):
        page.line(("Next: ", "heading"), "quit dsh, then run this command again")
    elif restored and report.dry_run:
        page.line(("Next: ", "heading"), "quit dsh, then run this command without --dry-run")
    elif has_written(report):
        page.line(("Next: ", "heading"), "restart dsh if it is running.")
    elif not report.dry_run:
        page.line("Nothing was changed.")


def history(page: Page, runs: Sequence[RunSummary]) -> None:
    if not runs:
        page.line("No runs are recorded.")
        return
    rows = [("Run", "When (UTC)", "Command", "Changes", "State", "Folder")]
    for run in runs:
        state = "stands" if run.standing == run.changes else f"{run.standing} stand" if run.standing else "undone"
        if run.unreadable:
            state = f"{run.unreadable} unreadable" + (f", {state}" if run.changes else "")
        rows.append(
            (
                f"{run.run:04}",
                run.time[:16].replace("T", " "),
                run.command,
                str(run.changes),
                state,
                short_path(run.folder),
            )
        )
    page.table([[(cell, "plain" if nth else "heading") for cell in row] for nth, row in enumerate(rows)], right=[3])
