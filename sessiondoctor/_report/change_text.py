"""The terminal's account of what fix and migrate did."""

from collections import Counter
from collections.abc import Sequence

from sessiondoctor._formats.format import MIGRATION_TARGETS
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._report.scan_text import closing, note_section, problem_sections
from sessiondoctor._report.sessions import Request, backup_folder, calls_that_may_have_run, home_address, name_line
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._words import plural

LISTED_ONE_BY_ONE = 10
_OLD_LOGS_STAY = "The old logs are as they were. dsh 0.1.2 still opens them, but what you say there stays there."
_FOR_AN_OLDER_DSH = (
    "The old logs are as they were, but dsh 0.1.5 and 0.1.6 no longer list these sessions. To stay on one of those, "
    "run `doctor undo`, then `doctor migrate --to 3`."
)


def cures_of(page: Page, session: SessionResult, request: Request) -> None:
    name_line(page, session, request)
    cures = Counter((finding.cure or finding.detail, finding.rule, finding.caused_by) for finding in session.cured)
    for (cure, rule, cause), times in cures.items():
        remarks = [f"{times:,} times"] if times > 1 else []
        if cause:
            remarks.append(f"follows from {cause}")
        page.paragraph(f"{cure} ({'; '.join(remarks)})" if remarks else cure, 4, tag=rule)
    calls_that_may_have_run(page, session.cured)
    for advice in dict.fromkeys(finding.advice for finding in session.cured if finding.advice):
        page.paragraph(advice, 6)
    for change in session.changes:
        if change.moved_to and session.outcome != "moved":
            page.line("      Now at ", short_path(change.moved_to))
    for line in session._diff:
        page.line("    ", (line, {"+": "good", "-": "bad", "~": "warn", ">": "warn"}.get(line[0], "plain")))  # type: ignore[arg-type]


def _new_sessions(page: Page, report: Report, request: Request) -> None:
    if created := [session for session in report.sessions if session.outcome == "created"]:
        verb = "Would split off" if report.dry_run else "Split off"
        page.line((f"{verb} {plural(len(created), 'new session')}", "good"))
    for session in created:
        cures_of(page, session, request)


def has_written(report: Report) -> bool:
    return not report.dry_run and any(session.changes for session in report.sessions)


def undo_hints(page: Page, report: Report, label: str) -> None:
    runs = {(session.home or "", change.run) for session in report.sessions for change in session.changes if change.run}
    for home, run in sorted(runs):
        page.line(label, backup_folder(home, run))
        page.line("Undo: ", " ".join(filter(None, ["doctor undo", home_address(home), f"--run {run:04}"])))


def first_steps(report: Report, changed: Sequence[SessionResult], then: str) -> list[tuple[str, str]]:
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
        cures_of(page, session, request)
    _new_sessions(page, report, request)
    problem_sections(page, report, request)
    note_section(page, [session for session in report.sessions if request.verbose or not session.cured], request)
    page.line()
    copies = [change for session in report.sessions if not session.home for change in session.changes]
    if report.dry_run:
        page.line("Dry run: nothing was changed.")
    elif copies:
        page.line("Wrote ", short_path(copies[0].path), "; the original is as it was.")
    elif not has_written(report):
        page.line("Nothing was changed.")
    elif any(session.error and session.changes for session in report.sessions):
        page.line("A repair stopped after it had changed some files. Run the command again to finish it.")
    undo_hints(page, report, "Originals: ")
    then = "start dsh and continue. If it was running, restart it first."
    closing(page, report, request, first_steps(report, repaired, then))


def migrated(page: Page, report: Report, request: Request) -> None:
    mended = [session for session in report.sessions if session.outcome == "repaired-and-converted"]
    if mended:
        page.line(("Would repair and convert" if report.dry_run else "Repaired and converted", "good"))
    routine = [s for s in mended if all(finding.remedy == "migrate" for finding in s.cured)]
    routine = routine if len(routine) > LISTED_ONE_BY_ONE and not request.verbose else []
    counted = set(map(id, routine))
    for session in (session for session in mended if id(session) not in counted):
        cures_of(page, session, request)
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
        page.paragraph(_FOR_AN_OLDER_DSH if request.target is not MIGRATION_TARGETS[0] else _OLD_LOGS_STAY)
    undo_hints(page, report, "Record: ")
    closing(
        page,
        report,
        request,
        first_steps(report, plain + mended, "start the newer dsh, and use only that from now on."),
    )
