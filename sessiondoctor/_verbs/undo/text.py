"""The terminal's account of an undo, and of the runs that can be undone."""

from collections.abc import Sequence

from sessiondoctor._language import tr
from sessiondoctor._report.change_text import LISTED_ONE_BY_ONE, has_written
from sessiondoctor._report.next_steps import Advice, write_advice
from sessiondoctor._report.page import Page, short_id, short_path
from sessiondoctor._report.sections import note_section, problem_sections
from sessiondoctor._report.sessions import Invocation, backup_folder, name_line
from sessiondoctor._report.shared_causes import own_first
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._verbs.undo import RunSummary
from sessiondoctor._words import plural, with_commas


def _restored(page: Page, report: Report, invocation: Invocation, restored: Sequence[SessionResult]) -> None:
    runs = sorted({f"{change.run:04}" for session in restored for change in session.changes})
    if report.dry_run:
        heading, kept = tr("Would undo run {runs} for {sessions}"), tr("A copy would be kept in {path}")
    else:
        heading, kept = tr("Undid run {runs} for {sessions}"), tr("What it replaced is kept in {path}")
    are_sessions = any(session.id for session in restored)
    subject = plural(len(restored), "session") if are_sessions else plural(len(restored), "file")
    page.line((heading.format(runs=with_commas(runs), sessions=subject), "good"))
    if len(restored) <= LISTED_ONE_BY_ONE or invocation.verbose:
        for session in own_first(restored):
            name_line(page, session, invocation)
    changes = ((session.home or "", change) for session in restored for change in session.changes)
    for home, run in sorted({(home, change.run) for home, change in changes if change.backup and change.run}):
        page.line("  ", kept.format(path=backup_folder(home, run)))


def undone(page: Page, report: Report, invocation: Invocation) -> None:
    if not report.sessions:
        page.line(tr("Nothing to undo: no run with a backup still stands."))
        return
    if restored := [session for session in report.sessions if session.outcome == "restored" and session.changes]:
        _restored(page, report, invocation, restored)
    problem_sections(page, report, invocation)
    note_section(page, report.sessions, invocation)
    if relatives := [session for session in report.sessions if session.outcome == "unchanged" and not session.findings]:
        page.line()
        heading = tr("Left alone too, since a session and its subagents go back together or not at all")
        page.paragraph(heading, style="warn")
        for session in relatives:
            name_line(page, session, invocation)
    page.line()
    if report.dry_run:
        page.line(tr("Dry run: nothing was changed."))
    if any(session.outcome == "in-use" for session in report.sessions):
        write_advice(page, [Advice(tr("quit dsh, then run this command again"))])
    elif restored and report.dry_run:
        write_advice(page, [Advice(tr("quit dsh, then run this command without --dry-run"))])
    elif has_written(report):
        write_advice(page, [Advice(tr("restart dsh if it is running."))])
    elif not report.dry_run:
        page.line(tr("Nothing was changed."))


def _state(run: RunSummary) -> str:
    states = [tr("{number} unreadable", number=run.unreadable)] if run.unreadable else []
    if not run.standing:
        states += [tr("undone")] if run.changes else []
    elif run.standing == run.changes:
        states.append(tr("stands"))
    else:
        states.append(tr("{number} stand", number=run.standing))
    return with_commas(states)


def history(page: Page, runs: Sequence[RunSummary], *, verbose: bool) -> None:
    if not runs:
        page.line(tr("No runs are recorded."))
        return
    rows = [(tr("Run"), tr("When (UTC)"), tr("Command"), tr("Changes"), tr("State"), tr("Folder"))]
    for run in runs:
        when = run.time[:16].replace("T", " ")
        rows.append((f"{run.run:04}", when, run.command, str(run.changes), _state(run), short_path(run.folder)))
    page.table([[(cell, "plain" if nth else "heading") for cell in row] for nth, row in enumerate(rows)], right=[3])
    page.line()
    for run in (run for run in runs if run.sessions):
        ids = [short_id(session) for session in run.sessions]
        if len(ids) > LISTED_ONE_BY_ONE and not verbose:
            ids[LISTED_ONE_BY_ONE:] = [tr("{number:,} more (-v names them)", number=len(ids) - LISTED_ONE_BY_ONE)]
        page.paragraph(tr("{place}: {text}", place=f"{run.run:04}", text=with_commas(ids)))
