"""`import`: brings exports, loose logs and other homes into a home. Nothing is written until all have been read."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from sessiondoctor._errors import ChangedMeanwhile, DoctorError, PartlyDone, as_doctor_error
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._paths import absolute
from sessiondoctor._results import FileChange, Report, SessionResult
from sessiondoctor._run.import_plan import ImportPlan, PlannedImport
from sessiondoctor._run.import_sources import chosen_by_id, import_sources
from sessiondoctor._run.opening import open_sessions
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.publish import refuse_what_dsh_refuses, shared_change, sidebar_entries, steps_for_new_sessions
from sessiondoctor._run.results import Result, SharedReceipts, failed, report
from sessiondoctor._run.survey import faults_of_the_list
from sessiondoctor._store import caches, files
from sessiondoctor._store.attachments import Wanted
from sessiondoctor._store.destination import Destination
from sessiondoctor._store.layout import default_home
from sessiondoctor._store.listing import Store, generations
from sessiondoctor._store.project_folders import workspace_path
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Write
from sessiondoctor._store.transaction import FAILURES, Transaction
from sessiondoctor._store.workspaces import Choices, entering


def _attachment_writes(home: Path, wanted: Wanted, file: Source, max_size: int) -> list[Write]:
    data = file.read(max_size)
    if files.sha256(data) != wanted.digest:
        raise DoctorError(tr("{path} changed while the doctor was reading it", path=file.origin))
    missing = (path for path in wanted.paths(home) if not files.exists(path))
    return [Write("attachment", path, data, made_from=file.origin) for path in missing]


def _bring_attachments(transaction: Transaction, home: Path, plan: ImportPlan, max_size: int) -> SharedReceipts:
    """Before any log, since a session whose image is missing is stuck."""
    changes: list[FileChange] = []
    try:
        for wanted, file in plan.attachments.items():
            with transaction.locked(home):
                changes += transaction.commit(home, None, _attachment_writes(home, wanted, file, max_size))
    except PartlyDone as error:
        raise as_doctor_error(error.reason) from None
    return SharedReceipts(home, tuple(changes))


def _write(transaction: Transaction, into: Destination, planned: PlannedImport) -> SessionResult:
    new, replaced = planned
    try:
        refuse_what_dsh_refuses([new])
        with transaction.locked(into.home, [replaced.path.parent] if replaced else []):
            if replaced is None:
                steps = steps_for_new_sessions(into, [new])
            elif generations(replaced.path.parent)[-1].path != replaced.path:
                raise ChangedMeanwhile
            else:
                steps = [*caches.resets(into.home, new.header["id"], new.inherited), new.write]
            based_on = {replaced.path: replaced.sha256} if replaced else {}
            return replace(new.result, changes=transaction.commit(into.home, new.result.id, steps, based_on))
    except FAILURES as error:
        return failed(replace(new.result, _cancelled_prompts=()), error)


def _list_in_the_sidebar(
    transaction: Transaction, into: Destination, plan: ImportPlan, sessions: list[SessionResult]
) -> list[Result]:
    """Also those that were there: a run that was stopped may not have got as far as the list."""
    home = into.home
    in_the_home = (session for session in sessions if session.home and not session.error)
    entries = [
        entry._replace(choices=plan.choices.get(entry.session, Choices())) for entry in sidebar_entries(in_the_home)
    ]
    if not entries:
        return []
    return [*faults_of_the_list(Store.read(home, into.root, DECODED_BYTES))] or [
        shared_change(transaction, home, partial(entering, home, entries))
    ]


def import_sessions(
    paths: Iterable[PathOrId],
    home: PathOrId | None,
    workspace: str | None,
    options: Options,
    progress: Progress | None = None,
    *,
    only: Sequence[str] = (),
) -> Report:
    options = options.with_bit_search(progress) if options.allows_bit_search else options
    into = Destination.in_home(absolute(home) if home else default_home(), options.max_size)
    transaction = Transaction("import", dry_run=options.dry_run)
    plan = ImportPlan(into, workspace and workspace_path(workspace), options)
    with open_sessions(paths, options) as selection:
        candidates, unread = import_sources(selection)
        for candidate in chosen_by_id(candidates, only) if only else candidates:
            plan.take(candidate)
        plan.finish()
        brought = _bring_attachments(transaction, into.home, plan, options.max_size)
    sessions = [_write(transaction, into, planned) for planned in plan.planned.values()] + plan.unchanged
    listed = _list_in_the_sidebar(transaction, into, plan, sessions)
    return report("import", [*sessions[:1], brought, *sessions[1:], *listed, *unread], dry_run=options.dry_run)
