"""The terminal's account of what fix, migrate, rewind and undo did."""

from collections import Counter
from collections.abc import Sequence

from sessiondoctor._commands.undo import RunSummary
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._report.scan_text import closing, note_section, problem_sections
from sessiondoctor._report.sessions import Request, backup_folder, home_address, name_line
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._words import plural

_LISTED_ONE_BY_ONE = 10


def _cures(page: Page, session: SessionResult, request: Request) -> None:
    name_line(page, session, request)
    cures = Counter((finding.cure or finding.detail, finding.rule, finding.caused_by) for finding in session.cured)
    for (cure, rule, cause), times in cures.items():
        remarks = [f"{times:,} times"] if times > 1 else []
        if cause:
            remarks.append(f"follows from {cause}")
        page.paragraph(f"{cure} ({'; '.join(remarks)})" if remarks else cure, 4, tag=rule)
    for advice in dict.fromkeys(finding.advice for finding in session.cured if finding.advice):
        page.paragraph(advice, 6)
    for change in session.changes:
        if change.moved_to:
            page.line("      Now at ", short_path(change.moved_to))
    for line in session._diff:
        page.line("    ", (line, {"+": "good", "-": "bad", "~": "warn", ">": "warn"}.get(line[0], "plain")))  # type: ignore[arg-type]


def _new_sessions(page: Page, report: Report, request: Request) -> None:
    if created := [session for session in report.sessions if session.outcome == "created"]:
        verb = "Would split off" if report.dry_run else "Split off"
        page.line((f"{verb} {plural(len(created), 'new session')}", "good"))
    for session in created:
        _cures(page, session, request)


def _has_written(report: Report) -> bool:
    return not report.dry_run and any(session.changes for session in report.sessions)


def _undo_hints(page: Page, report: Report, label: str) -> None:
    runs = {(session.home or "", change.run) for session in report.sessions for change in session.changes if change.run}
    for home, run in sorted(runs):
        page.line(label, backup_folder(home, run))
        page.line("Undo: ", " ".join(filter(None, ["doctor undo", home_address(home), f"--run {run:04}"])))


def _first_steps(report: Report, changed: Sequence[SessionResult], then: str) -> list[tuple[str, str]]:
    if any(session.outcome == "in-use" for session in report.sessions):
        return [("quit dsh, then run this command again", "")]
    if changed and report.dry_run:
        return [("quit dsh, then run this command without --dry-run", "")]
    return [(then, "")] if any(session.home and session.health != "stuck" for session in changed) else []


def fixed(page: Page, report: Report, request: Request) -> None:
    repaired = [session for session in report.sessions if session.cured and session.outcome != "created"]
    if repaired:
        verb = "Would repair" if report.dry_run else "Repaired and rechecked"
        page.line((f"{verb} {plural(len(repaired), 'session')}", "good"))
    else:
        page.line(
            f"Checked {plural(len(report.sessions), 'session')}; "
            + ("repaired none." if report.exit_code else "nothing to repair.")
        )
    for session in repaired:
        _cures(page, session, request)
    _new_sessions(page, report, request)
    problem_sections(page, report, request)
    note_section(page, [session for session in report.sessions if request.verbose or not session.cured], request)
    page.line()
    copies = [change for session in report.sessions if not session.home for change in session.changes]
    if report.dry_run:
        page.line("Dry run: nothing was changed.")
    elif copies:
        page.line("Wrote ", short_path(copies[0].path), "; the original is as it was.")
    elif not _has_written(report):
        page.line("Nothing was changed.")
    elif any(session.error and session.changes for session in report.sessions):
        page.line("A repair stopped after it had changed some files. Run the command again to finish it.")
    _undo_hints(page, report, "Originals: ")
    then = "start dsh and continue. If it was running, restart it first."
    closing(page, report, request, _first_steps(report, repaired, then))


def migrated(page: Page, report: Report, request: Request) -> None:
    mended = [session for session in report.sessions if session.outcome == "repaired-and-converted"]
    if mended:
        page.line(("Would repair and convert" if report.dry_run else "Repaired and converted", "good"))
    routine = [s for s in mended if all(finding.remedy == "migrate" for finding in s.cured)]
    routine = routine if len(routine) > _LISTED_ONE_BY_ONE and not request.verbose else []
    counted = set(map(id, routine))
    for session in (session for session in mended if id(session) not in counted):
        _cures(page, session, request)
    for (rule, cure), number in Counter(
        pair for s in routine for pair in {(f.rule, f.cure) for f in s.cured}
    ).most_common():
        page.paragraph(f"{plural(number, 'session')}: {cure}", 2, tag=rule)
    _new_sessions(page, report, request)
    problem_sections(page, report, request)
    note_section(page, report.sessions, request)
    plain = [session for session in report.sessions if session.outcome == "converted"]
    rest = [
        session
        for session in report.sessions
        if session.outcome not in ("converted", "repaired-and-converted", "created")
    ]
    left = [session for session in rest if session.problems or session.error]
    counts = {
        "converted as it was": len(plain),
        "repaired and converted": len(mended),
        "already current": len(rest) - len(left),
        "left alone, for the reasons above" if left else "left alone": len(left),
    }
    if mended or any(session.findings or session.error for session in report.sessions):
        page.line()
    page.line(
        (
            f"Dry run, to v{request.target.number}: nothing was changed"
            if report.dry_run
            else f"Migration to v{request.target.number}",
            "heading",
        )
    )
    for label, number in counts.items():
        page.line(f"{number:>7,}  {label}")
    if (plain or mended) and not report.dry_run:
        page.line("The old logs are as they were, so an older dsh still opens them.")
    _undo_hints(page, report, "Record: ")
    closing(
        page,
        report,
        request,
        _first_steps(report, plain + mended, "start the newer dsh, and use only that from now on."),
    )


def rewound(page: Page, report: Report, request: Request, turn: int) -> None:
    new = report.sessions[0]
    if new.outcome == "created":
        verb, turns = "Would write" if report.dry_run else "Wrote", f"turns 1 to {turn}" if turn > 1 else "turn 1"
        page.line((f"{verb} a new session with {turns}", "good"))
        name_line(page, new, request)
    problem_sections(page, report, request)
    page.line()
    page.line("Dry run: nothing was changed." if report.dry_run else "The original session is as it was.")
    _undo_hints(page, report, "Record: ")
    created = [new] if new.outcome == "created" else []
    closing(page, report, request, _first_steps(report, created, "restart dsh, and continue in the new session."))


def undone(page: Page, report: Report, request: Request) -> None:
    if not report.sessions:
        page.line("Nothing to undo: no run with a backup still stands.")
        return
    restored = [session for session in report.sessions if session.outcome == "restored"]
    if restored:
        runs = sorted({f"{change.run:04}" for session in restored for change in session.changes})
        verb = "Would undo" if report.dry_run else "Undid"
        page.line((f"{verb} run {', '.join(runs)} for {plural(len(restored), 'session')}", "good"))
    brief = len(restored) > _LISTED_ONE_BY_ONE and not request.verbose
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
    elif _has_written(report):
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
