"""`undo`: takes a run's changes back. It keeps what it replaces or removes, and refuses where dsh would miss that."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import asdict

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._report.change_text import LISTED_ONE_BY_ONE, has_written
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.next_steps import write_next_steps
from sessiondoctor._report.page import Page
from sessiondoctor._report.sections import write_notes, write_problems
from sessiondoctor._report.sessions import backup_folder, write_name
from sessiondoctor._report.shared_causes import own_first
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run.options import Request, options_for
from sessiondoctor._run.results import FileResult, Result, make_report
from sessiondoctor._run.writing import start_transaction
from sessiondoctor._store import files, records
from sessiondoctor._store.journal import RECORD
from sessiondoctor._store.records import Change, PastRun, Unreadable
from sessiondoctor._store.transaction import Transaction
from sessiondoctor._store.undoing import still_needed
from sessiondoctor._verbs import Done
from sessiondoctor._verbs.undo.history import recorded_runs, write_runs
from sessiondoctor._verbs.undo.scopes import Scope, scopes_of
from sessiondoctor._verbs.undo.taking_back import TakingBack
from sessiondoctor._words import plural, with_commas


class UndoRequest(Request, frozen=True, kw_only=True):
    run: int | None = None
    force: bool = False
    only_lists: bool = False


def _to_take_back(scope: Scope, run: PastRun, later: set[Path], staying: set[str]) -> tuple[list[Change], list[Change]]:
    """The changes of single sessions and files, and those that the run's sessions share."""
    own = [change for change in scope.changes_in(run) if not change.is_shared and change.stands()]
    own = [change for change in own if not (change.session and scope.family_of(change.session) in staying)]
    if not own and not scope.is_whole:
        return [], []
    shared = [change for change in run.changes if change.is_shared and change.stands()]
    leaving = {log.path for change in own for log in change.logs}
    needed = {change.folder for change in still_needed(shared, leaving, later)}
    return own, [change for change in shared if change.folder not in needed]


def _parts_of(run: PastRun) -> list[PastRun]:
    """A run of the guided mode holds several commands, and one may have rewritten what another wrote. Last first."""
    parts: list[list[Change]] = []
    written: set[str | None] = set()
    for change in run.changes:
        if not parts or change.command != parts[-1][-1].command or (change.logs and change.session in written):
            parts.append([])
            written = set()
        parts[-1].append(change)
        written |= {change.session} if change.logs else set()
    return [run._replace(changes=changes) for changes in reversed(parts)]


def _undo_run(scope: Scope, run: PastRun, later: set[Path], transaction: Transaction, *, force: bool) -> list[Result]:
    """A family that a later part must leave alone keeps what the earlier parts wrote too."""
    results: list[Result] = []
    for part in _parts_of(run):
        outcomes = {each.id: each.outcome for each in results if isinstance(each, SessionResult) and each.id}
        staying = {scope.family_of(session) for session, outcome in outcomes.items() if outcome != "restored"}
        own, shared = _to_take_back(scope, part, later, staying)
        if transaction.dry_run:  # the later part is still in place, and would look like work done since the run
            own = [change for change in own if change.session not in outcomes]
        if own or shared:
            results += TakingBack(transaction, part, later, force=force).take_back(own, shared, scope.family_of)
    return results


def _undo_in(scope: Scope, transaction: Transaction, wanted_run: int | None, *, force: bool) -> list[Result]:
    """Undoes the wanted run of one home, or its last that stands. An unreadable record is reported and passed over."""
    unreadable: list[Unreadable] = []
    later: set[Path] = set()
    for run in records.runs(scope.home):
        if wanted_run in (None, run.number):
            unreadable += run.unreadable
            if results := _undo_run(scope, run, later, transaction, force=force):
                return [*(FileResult(path, scope.home, error=DoctorError(why)) for path, why in unreadable), *results]
            if wanted_run is not None:
                break
        later.update(log.path for change in run.changes if change.stands() for log in change.logs)
    else:
        if wanted_run is not None:
            raise DoctorError(
                tr(
                    "there is no run {run:04} in {home}; `doctor undo --list` shows the runs",
                    run=wanted_run,
                    home=scope.home,
                )
            )
    if unreadable:
        raise DoctorError(unreadable[0].reason)
    return []


def _last_recorded_at(scope: Scope) -> float:
    standing = (change for run in records.runs(scope.home) for change in run.changes if change.stands())
    return next((files.modified_at(change.folder / RECORD) for change in standing), 0)


def _one_home_of(scopes: list[Scope], run: int | None) -> list[Scope]:
    """Chooses, among a home and those of its agents, the one with the latest run. A number means a run of the first."""
    return [max(scopes, key=_last_recorded_at)] if run is None and len(scopes) > 1 else scopes[:1]


def undo(request: UndoRequest) -> Done:
    options = options_for(request)
    if request.only_lists:
        runs, report = recorded_runs(options), make_report("undo", [], options)
        members = {"runs": list(map(asdict, runs))}
        return Done(report, Invocation.of(options, report), partial(write_runs, runs=runs), members)
    scopes = scopes_of(options) if options.targets else _one_home_of(scopes_of(options), request.run)
    transaction = start_transaction("undo", options)
    results = [result for scope in scopes for result in _undo_in(scope, transaction, request.run, force=request.force)]
    report = make_report("undo", results, options)
    return Done(report, Invocation.of(options, report), _write_text)


def _write_restored(page: Page, report: Report, invocation: Invocation, restored: Sequence[SessionResult]) -> None:
    runs = sorted({f"{change.run:04}" for session in restored for change in session.changes})
    if report.dry_run:
        heading, kept = tr("Would undo run {runs} for {sessions}"), tr("A copy would be kept in {path}")
    else:
        heading, kept = tr("Undid run {runs} for {sessions}"), tr("The undone version is saved in {path}")
    changes = [(session.home or "", change) for session in restored for change in session.changes]
    restored = list({session.id or session.file: session for session in restored}.values())
    are_sessions = any(session.id for session in restored)
    subject = plural(len(restored), "session") if are_sessions else plural(len(restored), "file")
    page.line((heading.format(runs=with_commas(runs), sessions=subject), "good"))
    if len(restored) <= LISTED_ONE_BY_ONE or invocation.verbose:
        for session in own_first(restored):
            write_name(page, session, invocation)
    for home, run in sorted({(home, change.run) for home, change in changes if change.backup and change.run}):
        page.line("  ", kept.format(path=backup_folder(home, run)))


def _write_text(page: Page, report: Report, invocation: Invocation) -> None:
    if not report.sessions:
        page.line(tr("Nothing to undo: every run has been undone or pruned, or kept no originals."))
        return
    if restored := [session for session in report.sessions if session.outcome == "restored" and session.changes]:
        _write_restored(page, report, invocation, restored)
    write_problems(page, report, invocation)
    write_notes(page, report.sessions, invocation)
    if relatives := [session for session in report.sessions if session.outcome == "unchanged" and not session.findings]:
        page.line()
        heading = tr("Also left unchanged, since a session and its subagents are undone together or not at all")
        page.paragraph(heading, style="warn")
        for session in relatives:
            write_name(page, session, invocation)
    page.line()
    if report.dry_run:
        page.line(tr("Dry run: nothing was changed."))
    elif not has_written(report):
        page.line(tr("Nothing was changed."))
    write_next_steps(page, report, invocation, tr("restart dsh if it is running."))
