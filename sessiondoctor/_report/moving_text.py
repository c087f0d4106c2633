"""The terminal's account of `move` and `import`."""

from collections.abc import Sequence
from pathlib import Path

from sessiondoctor import _sandbox
from sessiondoctor._language import tr
from sessiondoctor._report.change_text import LISTED_ONE_BY_ONE, cures_of, going_on, has_written, undo_hints
from sessiondoctor._report.next_steps import closing
from sessiondoctor._report.page import Page, home_relative, short_id
from sessiondoctor._report.sections import note_section, problem_sections
from sessiondoctor._report.sessions import Invocation, name_line, prompt_lines
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._store import files
from sessiondoctor._words import plural, with_commas


def _named(page: Page, report: Report, heading: str, sessions: Sequence[SessionResult], invocation: Invocation) -> None:
    """Subagents go along with their sessions, so they are only counted."""
    if not sessions:
        return
    page.line((heading, "good"))
    own = [session for session in sessions if not session.subagent or session.cured]
    shown = own if invocation.verbose else [s for nth, s in enumerate(own) if nth < LISTED_ONE_BY_ONE or s.cured]
    for session in shown:
        cures_of(page, report, session, invocation)
    if len(sessions) > len(shown):
        page.line("  ", tr("And {number:,} more, subagents included.", number=len(sessions) - len(shown)))


def _with_outcome(report: Report, outcome: str) -> list[SessionResult]:
    return [session for session in report.sessions if session.outcome == outcome and session.home and session.id]


def _cancelled_prompts(page: Page, report: Report, invocation: Invocation) -> None:
    """At length, since their owner may want to send them again."""
    sessions = [session for session in report.sessions if session.cancelled_prompts]
    if sessions:
        page.line()
        heading = (
            tr("Queued prompts that would be cancelled") if report.dry_run else tr("Queued prompts that were cancelled")
        )
        page.line((heading, "warn"))
    for session in sessions:
        name_line(page, session, invocation)
        for prompt in session.cancelled_prompts:
            prompt_lines(page, prompt or tr("(no text)"))


def _ending(page: Page, report: Report, invocation: Invocation, done: Sequence[SessionResult]) -> None:
    problem_sections(page, report, invocation)
    note_section(page, report.sessions, invocation)
    page.line()
    if report.dry_run:
        page.line(tr("Dry run: nothing was changed."))
    elif not has_written(report):
        page.line(tr("Nothing was changed."))
    undo_hints(page, report, tr("Record: "))
    # The list of workspaces is the one file that can keep these commands from finishing.
    must_run_again = any(session.id is None and session.home and session.problems for session in report.sessions)
    closing(page, report, invocation, done, going_on(report), must_run_again=must_run_again)


def moved(page: Page, report: Report, invocation: Invocation, old: str, new: str) -> None:
    done, folder = _with_outcome(report, "moved"), home_relative(new)
    heading = tr("Would move {sessions} to {folder}") if report.dry_run else tr("Moved {sessions} to {folder}")
    _named(page, report, heading.format(sessions=plural(len(done), "session"), folder=folder), done, invocation)
    if not done and not report.exit_code:
        page.paragraph(
            tr("No session is in {old}, and some are in {folder} already.", old=home_relative(old), folder=folder)
        )
    workspaces = {session.workspace for session in done if session.workspace}
    unseen = (workspace for workspace in workspaces if not files.is_folder(workspace))
    for gone in sorted(workspace for workspace in unseen if not _sandbox.may_hide(workspace)):
        page.paragraph(tr("{folder} does not exist yet, and dsh needs it.", folder=home_relative(gone)), style="warn")
    _ending(page, report, invocation, done)


def _attachments_in(report: Report) -> int:
    """A file's second name lies one folder deeper, and is not counted."""
    paths = (Path(change.path) for session in report.sessions for change in session.changes)
    return len([path for path in paths if path.parts[-5:-3] == ("attachments", "v1")])


def imported(page: Page, report: Report, invocation: Invocation, removed: Sequence[str]) -> None:
    new, updated, there = (_with_outcome(report, outcome) for outcome in ("created", "updated", "unchanged"))
    if report.dry_run:
        headings = tr("Would import {sessions}"), tr("Would import newer turns of {sessions}")
    else:
        headings = tr("Imported {sessions}"), tr("Imported newer turns of {sessions}")
    for heading, sessions in zip(headings, (new, updated), strict=True):
        _named(page, report, heading.format(sessions=plural(len(sessions), "session")), sessions, invocation)
    if brought := _attachments_in(report):
        heading = tr("Would bring {attachments}") if report.dry_run else tr("Brought {attachments}")
        page.line(heading.format(attachments=plural(brought, "attachment")))
    if there:
        page.line(tr("Already in this home: {sessions}", sessions=plural(len(there), "session")))
    if removed:
        ids = [*map(short_id, removed[:LISTED_ONE_BY_ONE]), *(["..."] if len(removed) > LISTED_ONE_BY_ONE else [])]
        text = tr("Left out, because you had removed them: {ids}. `--only ID` brings one back.", ids=with_commas(ids))
        page.paragraph(text)
    if left := [session for session in report.sessions if session.home is None]:
        page.line((tr("Not imported, for the reasons below: {logs}", logs=plural(len(left), "log")), "bad"))
    _cancelled_prompts(page, report, invocation)
    _ending(page, report, invocation, new + updated)
