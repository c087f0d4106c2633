"""The terminal's account of what fix and migrate did."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._formats.format import MIGRATION_TARGETS, Format
from sessiondoctor._language import tr
from sessiondoctor._own_command import own_command
from sessiondoctor._report.next_steps import closing
from sessiondoctor._report.page import Page, Style, short_path
from sessiondoctor._report.sections import note_section, problem_sections, shown_notes, since_remark
from sessiondoctor._report.sessions import (
    Invocation,
    backup_folder,
    calls_that_may_have_run,
    home_address,
    name_line,
    scan_command,
)
from sessiondoctor._report.shared_causes import shared_causes, told_in, write_cause
from sessiondoctor._results import Finding, Report, SessionResult
from sessiondoctor._words import plural, would_have

LISTED_ONE_BY_ONE = 10
_DIFF_STYLES: dict[str, Style] = {"+": "good", "-": "bad", "~": "warn", ">": "warn"}


def _cure_in_words(finding: Finding, report: Report) -> str:
    cure = finding.cure or finding.detail
    return would_have(cure) if report.dry_run else cure


def cures_of(page: Page, report: Report, session: SessionResult, invocation: Invocation) -> None:
    name_line(page, session, invocation)
    cures = Counter((_cure_in_words(finding, report), finding.rule, finding.caused_by) for finding in session.cured)
    for (cure, rule, cause), times in cures.items():
        remarks = [tr("{number:,} times", number=times)] if times > 1 else []
        if cause:
            remarks.append(tr("follows from {rule}", rule=cause))
        if remarks:
            cure = tr("{text} ({remark})", text=cure, remark=tr("; ").join(remarks))
        page.paragraph(cure, 4, tag=rule)
    calls_that_may_have_run(page, session.cured)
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


def _cures(page: Page, report: Report, invocation: Invocation, sessions: Sequence[SessionResult]) -> None:
    causes = [] if invocation.verbose else list(shared_causes(sessions, _with_nothing_else_to_tell))
    told = told_in(causes)
    for of_subagents in False, True:
        for session in (session for session in sessions if session.subagent == of_subagents):
            untold = tuple(finding for finding in session.cured if id(finding) not in told)
            if untold or not session.cured:
                cures_of(page, report, replace(session, cured=untold), invocation)
        for cause in (cause for cause in causes if cause.is_of_subagents == of_subagents):
            write_cause(page, cause, _cure_in_words(cause.example, report), invocation)


def _cured(page: Page, report: Report, invocation: Invocation, heading: str, sessions: Sequence[SessionResult]) -> None:
    """The heading may count the `{sessions}`."""
    if sessions:
        page.paragraph(heading.format(sessions=plural(len(sessions), "session")), style="good")
    _cures(page, report, invocation, sessions)


def _new_sessions(page: Page, report: Report, invocation: Invocation) -> None:
    heading = tr("Would split off {sessions}") if report.dry_run else tr("Split off {sessions}")
    _cured(page, report, invocation, heading, [session for session in report.sessions if session.outcome == "created"])


def has_written(report: Report) -> bool:
    return not report.dry_run and any(session.changes for session in report.sessions)


def runs_of(report: Report) -> list[tuple[str, int]]:
    """Each home that it wrote to, with the number that the run has there."""
    runs = {(session.home or "", change.run) for session in report.sessions for change in session.changes if change.run}
    return sorted(runs)


def undo_command(home: str, run: int) -> str:
    return own_command("undo", home_address(home), f"--run {run:04}")


def undo_hints(page: Page, report: Report, label: str) -> None:
    for home, run in runs_of(report):
        page.line(label, backup_folder(home, run))
        page.line(tr("Undo: "), undo_command(home, run))


def going_on(report: Report) -> str:
    if any(session.health == "stuck" for session in report.sessions):
        return tr("the sessions that are not stuck work once you restart dsh.")
    return tr("start dsh and continue. If it was running, restart it first.")


def _repairs(page: Page, report: Report, invocation: Invocation, repaired: list[SessionResult]) -> None:
    of_the_store, whole, partial = [], [], []
    for session in repaired:
        if session.id is None and session.home:
            of_the_store.append(session)
        elif (
            session.error
            or session.health == "stuck"
            or any(problem.remedy != "migrate" for problem in session.problems)
        ):
            partial.append(session)
        else:
            whole.append(session)
    if report.dry_run:
        headings = tr("Would repair {sessions}"), tr("Would repair {sessions} in part"), tr("Would tidy the store")
    else:
        headings = tr("Repaired and rechecked {sessions}"), tr("Repaired {sessions} in part"), tr("Tidied the store")
    for heading, sessions in zip(headings, (whole, partial, of_the_store), strict=True):
        _cured(page, report, invocation, heading, sessions)


def _without_repairs(report: Report) -> str:
    if not report.sessions:
        return tr("There is no session to check.")
    sessions = plural(len([session for session in report.sessions if session.id or not session.home]), "session")
    if not report.exit_code:
        return tr("Checked {sessions}; nothing to repair.", sessions=sessions)
    if report.dry_run:
        return tr("Checked {sessions}; would repair none.", sessions=sessions)
    return tr("Checked {sessions}; repaired none.", sessions=sessions)


def fixed(page: Page, report: Report, invocation: Invocation, stuck_elsewhere: Mapping[Path, int]) -> None:
    repaired = [session for session in report.sessions if session.cured and session.outcome != "created"]
    if not repaired:
        page.line(_without_repairs(report))
    _repairs(page, report, invocation, repaired)
    since_remark(page, invocation)
    _new_sessions(page, report, invocation)
    problem_sections(page, report, invocation)
    note_section(page, [session for session in report.sessions if invocation.verbose or not session.cured], invocation)
    page.line()
    copies = [change for session in report.sessions if not session.home for change in session.changes]
    if report.dry_run:
        page.line(tr("Dry run: nothing was changed."))
    elif copies:
        page.line(tr("Wrote {path}; the original is as it was.", path=short_path(copies[0].path)))
    elif not has_written(report):
        page.line(tr("Nothing was changed."))
    elif any(session.error and session.changes for session in report.sessions):
        page.paragraph(tr("A repair stopped after it had changed some files. Run the command again to finish it."))
    undo_hints(page, report, tr("Originals: "))
    for home, stuck in stuck_elsewhere.items():
        words = tr("Another home has {sessions} stuck:  ", sessions=plural(stuck, "session"))
        page.line(words, (scan_command(home), "good"))
    closing(page, report, invocation, repaired, going_on(report))


def _repairs_on_the_way(page: Page, report: Report, invocation: Invocation, mended: list[SessionResult]) -> None:
    """What only the old format needed is the same in dozens of logs, so that is counted."""
    if mended:
        page.line((tr("Would repair and convert") if report.dry_run else tr("Repaired and converted"), "good"))
    routine = [session for session in mended if all(finding.remedy == "migrate" for finding in session.cured)]
    routine = routine if len(routine) > LISTED_ONE_BY_ONE and not invocation.verbose else []
    counted = set(map(id, routine))
    _cures(page, report, invocation, [session for session in mended if id(session) not in counted])
    cures: Counter[tuple[str, str]] = Counter()
    for session in routine:
        cures.update(list(dict.fromkeys((cured.rule, _cure_in_words(cured, report)) for cured in session.cured)))
    for (rule, cure), number in cures.most_common():
        page.paragraph(tr("{place}: {text}", place=plural(number, "session"), text=cure), 2, tag=rule)


def _tally(page: Page, report: Report, target_format: Format) -> None:
    outcomes = Counter(session.outcome for session in report.sessions)
    rest = [s for s in report.sessions if s.outcome not in ("converted", "repaired-and-converted", "created")]
    left = len([session for session in rest if session.problems or session.error])
    if report.dry_run:
        heading = tr("Dry run, to v{number}: nothing was changed", number=target_format.number)
        labels = [tr("would be converted without repair"), tr("would be repaired and converted")]
        labels += tr("already current"), tr("would be left alone")
    else:
        heading = tr("Migration to v{number}", number=target_format.number)
        labels = [tr("converted without repair"), tr("repaired and converted"), tr("already current"), tr("left alone")]
    if left:
        labels[-1] = tr("{label}, for the reasons above", label=labels[-1])
    page.line((heading, "heading"))
    numbers = outcomes["converted"], outcomes["repaired-and-converted"], len(rest) - left, left
    for number, label in zip(numbers, labels, strict=True):
        page.line(f"{number:>7,}  {label}")


def _about_the_old_logs(target_format: Format) -> str:
    if target_format is MIGRATION_TARGETS[0]:
        return tr("The old logs are as they were. dsh 0.1.2 still opens them, but what you say there stays there.")
    return tr(
        "The old logs are as they were, but dsh 0.1.5 and 0.1.6 no longer list these sessions. To stay on one of "
        "those, run `doctor undo`, then `doctor migrate --to 3`."
    )


def migrated(page: Page, report: Report, invocation: Invocation) -> None:
    mended = [session for session in report.sessions if session.outcome == "repaired-and-converted"]
    converted = mended + [session for session in report.sessions if session.outcome == "converted"]
    _repairs_on_the_way(page, report, invocation, mended)
    _new_sessions(page, report, invocation)
    problem_sections(page, report, invocation)
    note_section(page, report.sessions, invocation)
    if mended or any(
        session.problems or session.error or shown_notes(session, invocation) for session in report.sessions
    ):
        page.line()
    _tally(page, report, invocation.target_format)
    if converted and not report.dry_run:
        page.paragraph(_about_the_old_logs(invocation.target_format))
    undo_hints(page, report, tr("Record: "))
    closing(page, report, invocation, converted, tr("start the newer dsh, and use only that from now on."))
