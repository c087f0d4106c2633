"""The terminal's account of what a verb has changed: the cures, the new sessions, and how to undo it."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from sessiondoctor._language import tr
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.next_steps import write_next_steps
from sessiondoctor._report.page import Page, Style, short_path
from sessiondoctor._report.sections import write_notes, write_problems
from sessiondoctor._report.sessions import backup_folder, write_calls_that_may_have_run, write_name
from sessiondoctor._report.shared_causes import shared_causes, told_in, write_cause
from sessiondoctor._results import Finding, Report, SessionResult
from sessiondoctor._words import plural, would_have

LISTED_ONE_BY_ONE = 10
_DIFF_STYLES: dict[str, Style] = {"+": "good", "-": "bad", "~": "warn", ">": "warn"}


def cure_in_words(finding: Finding, report: Report) -> str:
    cure = finding.cure or finding.detail
    return would_have(cure) if report.dry_run else cure


def write_cures_of(page: Page, report: Report, session: SessionResult, invocation: Invocation) -> None:
    write_name(page, session, invocation)
    cures = Counter((cure_in_words(finding, report), finding.rule, finding.caused_by) for finding in session.cured)
    for (cure, rule, cause), times in cures.items():
        remarks = [tr("{number:,} times", number=times)] if times > 1 else []
        if cause:
            remarks.append(tr("follows from {rule}", rule=cause))
        if remarks:
            cure = tr("{text} ({remark})", text=cure, remark=tr("; ").join(remarks))
        page.paragraph(cure, 4, tag=rule)
    write_calls_that_may_have_run(page, session.cured)
    for advice in dict.fromkeys(finding.advice for finding in session.cured if finding.advice):
        page.paragraph(advice, 6)
    for change in session.changes:
        if change.moved_to and session.outcome != "moved":
            path = short_path(change.moved_to)
            page.line(
                "      ", tr("Would be at {path}", path=path) if report.dry_run else tr("Now at {path}", path=path)
            )
    for line in session.diff:
        page.line("    ", (line, _DIFF_STYLES.get(line[0], "plain")))


def _with_nothing_else_to_tell(session: SessionResult) -> Sequence[Finding]:
    has_more = session.diff or session.outcome == "created" or any(change.moved_to for change in session.changes)
    return () if has_more else session.cured


def write_cures(page: Page, report: Report, invocation: Invocation, sessions: Sequence[SessionResult]) -> None:
    causes = [] if invocation.verbose else list(shared_causes(sessions, _with_nothing_else_to_tell))
    told = told_in(causes)
    for of_subagents in False, True:
        for session in (session for session in sessions if session.subagent == of_subagents):
            untold = tuple(finding for finding in session.cured if id(finding) not in told)
            if untold or not session.cured:
                write_cures_of(page, report, replace(session, cured=untold), invocation)
        for cause in (cause for cause in causes if cause.is_of_subagents == of_subagents):
            write_cause(page, cause, cure_in_words(cause.example, report), invocation)


def write_cured(
    page: Page, report: Report, invocation: Invocation, heading: str, sessions: Sequence[SessionResult]
) -> None:
    """The heading may count the `{sessions}`."""
    if sessions:
        page.paragraph(heading.format(sessions=plural(len(sessions), "session")), style="good")
    write_cures(page, report, invocation, sessions)


def write_new_sessions(page: Page, report: Report, invocation: Invocation) -> None:
    heading = tr("Would split off {sessions}") if report.dry_run else tr("Split off {sessions}")
    write_cured(
        page, report, invocation, heading, [session for session in report.sessions if session.outcome == "created"]
    )


def has_written(report: Report) -> bool:
    return not report.dry_run and any(session.changes for session in report.sessions)


def runs_of(report: Report) -> list[tuple[str, int]]:
    """Each home that it wrote to, with the number that the run has there."""
    runs = {(session.home or "", change.run) for session in report.sessions for change in session.changes if change.run}
    return sorted(runs)


def write_undo_hints(page: Page, report: Report, invocation: Invocation) -> None:
    for home, run in runs_of(report):
        page.line(tr("Originals: "), backup_folder(home, run))
        page.line(tr("Undo: "), invocation.undo_command(home, run))


def how_to_go_on(report: Report) -> str:
    if any(session.health == "stuck" for session in report.sessions):
        return tr("restart dsh. The other sessions will then work.")
    return tr("start dsh and continue. If it was running, restart it first.")


def write_named(
    page: Page, report: Report, heading: str, sessions: Sequence[SessionResult], invocation: Invocation
) -> None:
    """Subagents go along with their sessions, so they are only counted."""
    if not sessions:
        return
    page.line((heading, "good"))
    own = [session for session in sessions if not session.subagent or session.cured]
    shown = own if invocation.verbose else [s for nth, s in enumerate(own) if nth < LISTED_ONE_BY_ONE or s.cured]
    for session in shown:
        write_cures_of(page, report, session, invocation)
    if len(sessions) > len(shown):
        page.line("  ", tr("And {number:,} more, subagents included.", number=len(sessions) - len(shown)))


def with_outcome(report: Report, outcome: str) -> list[SessionResult]:
    return [session for session in report.sessions if session.outcome == outcome and session.home and session.id]


def write_ending(page: Page, report: Report, invocation: Invocation, then: str = "", remark: str = "") -> None:
    """Ends the report of a verb that writes: problems, notes, whether anything changed, its undo, and the next steps.

    `then` says what to do in dsh afterwards. The `remark` is printed if anything was written.
    """
    write_problems(page, report, invocation)
    write_notes(page, report.sessions, invocation)
    page.line()
    if report.dry_run:
        page.line(tr("Dry run: nothing was changed."))
    elif not has_written(report):
        page.line(tr("Nothing was changed."))
    elif remark:
        page.paragraph(remark)
    write_undo_hints(page, report, invocation)
    write_next_steps(page, report, invocation, then or how_to_go_on(report))
