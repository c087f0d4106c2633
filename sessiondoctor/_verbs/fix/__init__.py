"""`fix`: first the store's layout, then each log in place, or a repaired copy of an export."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute
from sessiondoctor._report.change_text import (
    LISTED_ONE_BY_ONE,
    has_written,
    how_to_go_on,
    write_cured,
    write_new_sessions,
    write_undo_hints,
)
from sessiondoctor._report.invocation import Invocation, scan_command
from sessiondoctor._report.next_steps import write_next_steps
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._report.sections import write_notes, write_problems, write_since_remark
from sessiondoctor._report.sessions import write_name
from sessiondoctor._report.shared_causes import own_first
from sessiondoctor._results import Report, SessionResult, is_migrated
from sessiondoctor._run.new_logs import Differ, plan_repair
from sessiondoctor._run.opening import OpenSession, open_sessions, open_targets
from sessiondoctor._run.options import Options, Request, options_with_dsh
from sessiondoctor._run.results import Result, make_report
from sessiondoctor._run.writing import Writer
from sessiondoctor._store import files
from sessiondoctor._store.installations import other_homes
from sessiondoctor._store.other_copies import copies_by_id
from sessiondoctor._store.plan import Plan
from sessiondoctor._store.selection import PathOrId, Selection
from sessiondoctor._verbs import Done
from sessiondoctor._verbs.fix.diff import row_changes
from sessiondoctor._verbs.fix.in_place import fix_in_place
from sessiondoctor._verbs.fix.repaired_copy import write_repaired_copy
from sessiondoctor._verbs.scan import scan_by_the_rules
from sessiondoctor._words import plural


class FixRequest(Request, frozen=True, kw_only=True):
    backup: bool = True
    diff: bool = False
    output: PathOrId | None = None
    copies_in: PathOrId | None = None  # `--from`


def _refuse_what_cannot_work(request: FixRequest) -> None:
    if request.allow and not request.backup:
        raise DoctorError(
            tr(
                "--allow cannot be used with --no-backup: a repair that loses something must keep the originals, so "
                "that you can undo it"
            )
        )
    if request.diff and not request.dry_run:
        raise DoctorError(tr("--diff goes with --dry-run and the text format"))
    if request.copies_in is not None and request.output is not None:
        raise DoctorError(tr("--from works on the sessions of a home, so it does not go with -o"))
    if request.copies_in is not None and not files.exists(absolute(request.copies_in)):
        raise DoctorError(tr("{path} does not exist", path=request.copies_in))


def _plan_fix(differ: Differ | None, session: OpenSession, can_migrate: bool = False) -> Plan:
    """A migration for a dsh that is only assumed could hide the session from the real one."""
    return plan_repair(session, differ, may_migrate=can_migrate and session.options.target.is_known)


def _repair(request: FixRequest, selection: Selection, options: Options) -> Sequence[Result]:
    planner = partial(_plan_fix, row_changes if request.diff else None)
    with ExitStack() as stack:
        if request.output is not None:
            return write_repaired_copy(selection, planner, options, Path(request.output))
        if selection.outside_homes and not options.dry_run:
            path = selection.outside_homes[0]
            raise DoctorError(
                tr("{path} is in no dsh home, so it stays as it is; name a repaired copy with -o", path=path)
            )
        copies = {}
        if request.copies_in is not None:
            copies = copies_by_id(stack.enter_context(open_sessions([absolute(request.copies_in)], options)))
        writer = Writer("fix", options, keep_originals=request.backup, in_zip_files=options.dry_run)
        return fix_in_place(selection, planner, writer, copies)


def fix(request: FixRequest) -> Done:
    _refuse_what_cannot_work(request)
    with options_with_dsh(request) as options, open_targets(options) as (selection, options):
        report = make_report("fix", _repair(request, selection, options), options)
    invocation = Invocation.of(options, report)._replace(
        copies_in=None if request.copies_in is None else str(request.copies_in)
    )
    return Done(report, invocation, partial(_write_text, options=options))


def _write_repairs(page: Page, report: Report, invocation: Invocation, repaired: list[SessionResult]) -> None:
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
        write_cured(page, report, invocation, heading, sessions)


def _is_routine(session: SessionResult) -> bool:
    """It needed nothing but a migration."""
    return is_migrated(session) and all(cured.remedy == "migrate" for cured in session.cured)


def _write_migrations(page: Page, report: Report, invocation: Invocation) -> None:
    if not (migrated := list(filter(is_migrated, report.sessions))):
        return
    heading = tr("Would migrate {sessions} to v{number}") if report.dry_run else tr("Migrated {sessions} to v{number}")
    page.line((heading.format(sessions=plural(len(migrated), "session"), number=report.target), "good"))
    if len(migrated) <= LISTED_ONE_BY_ONE or invocation.verbose:
        for session in own_first(filter(_is_routine, migrated)):
            write_name(page, session, invocation)
    page.paragraph(tr("Your dsh does not open them in their old format. The old logs stay as they are."), 2)


def _without_repairs(report: Report) -> str:
    if not report.sessions:
        return tr("There is no session to check.")
    sessions = plural(len([session for session in report.sessions if session.id or not session.home]), "session")
    if not report.exit_code:
        return tr("Checked {sessions}; nothing to repair.", sessions=sessions)
    if report.dry_run:
        return tr("Checked {sessions}; would repair none.", sessions=sessions)
    return tr("Checked {sessions}; repaired none.", sessions=sessions)


def _point_to_other_homes(page: Page, options: Options) -> None:
    """The session that the user means may be in an app's home. One that cannot be read is passed over."""
    for home in other_homes(options.home_choice):
        try:
            sessions = scan_by_the_rules([home], replace(options, progress=None)).sessions
        except (OSError, DoctorError):
            continue
        if stuck := sum(session.health == "stuck" for session in sessions):
            words = tr("Another home has {sessions} stuck:  ", sessions=plural(stuck, "session"))
            page.line(words, (scan_command(home), "good"))


def _write_text(page: Page, report: Report, invocation: Invocation, options: Options) -> None:
    repaired = [each for each in report.sessions if each.cured and each.outcome != "created" and not _is_routine(each)]
    if not repaired and not any(map(is_migrated, report.sessions)):
        page.line(_without_repairs(report))
    _write_repairs(page, report, invocation, repaired)
    _write_migrations(page, report, invocation)
    write_since_remark(page, invocation)
    write_new_sessions(page, report, invocation)
    write_problems(page, report, invocation)
    write_notes(page, [session for session in report.sessions if invocation.verbose or not session.cured], invocation)
    page.line()
    copies = [change for session in report.sessions if not session.home for change in session.changes]
    if report.dry_run:
        page.line(tr("Dry run: nothing was changed."))
    elif copies:
        page.line(tr("Wrote {path}; the original is as it was.", path=short_path(copies[0].path)))
        if any(session.problems for session in report.sessions):
            page.line((tr("The copy is not fully repaired: it still has the problems above."), "warn"))
    elif not has_written(report):
        page.line(tr("Nothing was changed."))
    elif any(session.error and session.changes for session in report.sessions):
        page.paragraph(tr("A repair stopped after it had changed some files. Run the command again to finish it."))
    write_undo_hints(page, report, invocation)
    if not options.targets:
        _point_to_other_homes(page, options)
    write_next_steps(page, report, invocation, how_to_go_on(report))
