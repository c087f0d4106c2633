"""The second half of `import`: writes attachments, schedules, logs and the sidebar's list, in that order."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from sessiondoctor._errors import DoctorError, as_doctor_error
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._results import FileChange, PartlyDone, SessionResult
from sessiondoctor._run.options import Options
from sessiondoctor._run.results import Result, SharedReceipts
from sessiondoctor._run.survey import faults_of_the_list
from sessiondoctor._run.writing import Writer, sidebar_entries
from sessiondoctor._store import files
from sessiondoctor._store.attachments import Wanted
from sessiondoctor._store.listing import Store
from sessiondoctor._store.schedules import restoring_schedules
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Write
from sessiondoctor._store.workspace_merging import MergingWorkspaces
from sessiondoctor._store.workspaces import Choices, Enter, Workspaces
from sessiondoctor._verbs.importing.plan import ImportPlan


def _attachment_writes(home: Path, wanted: Wanted, file: Source, max_size: int) -> list[Write]:
    data = file.read(max_size)
    if files.sha256(data) != wanted.digest:
        raise DoctorError(tr("{path} changed while the doctor was reading it", path=file.origin))
    missing = (path for path in wanted.paths(home) if not files.exists(path))
    return [Write("attachment", path, data, made_from=file.origin) for path in missing]


def _bring_attachments(writer: Writer, plans: Sequence[ImportPlan]) -> Iterator[SharedReceipts]:
    """Before any log, since a session whose image is missing is stuck."""
    for home in dict.fromkeys(plan.into.home for plan in plans):
        attachments = {
            wanted: file for plan in plans if plan.into.home == home for wanted, file in plan.attachments.items()
        }
        changes: list[FileChange] = []
        try:
            for wanted, file in attachments.items():
                changes += writer.write_other_files(
                    home, partial(_attachment_writes, home, wanted, file, writer.options.max_size)
                )
        except PartlyDone as error:
            raise as_doctor_error(error.reason) from None
        yield SharedReceipts(home, tuple(changes))


def _bring_schedules(writer: Writer, plan: ImportPlan) -> Iterator[Result]:
    """Only for sessions that the home lacks: in the others, the user may have cancelled them since.

    So they come before the logs, or a run that was stopped could not be finished.
    """
    for backup, ids in plan.restored.items():
        if new := ids & plan.with_schedules:
            yield writer.write_shared_files(plan.into.home, partial(restoring_schedules, plan.into.home, backup, new))


def _writes_for_the_sidebar(
    home: Path, plans: Sequence[ImportPlan], entries: Sequence[Enter], *, is_all: bool
) -> list[Write]:
    """A restored session gets the place that it had. `is_all` if the home has no other session."""
    workspaces, ids = MergingWorkspaces.read(home), {entry.session for entry in entries}
    for backup in dict.fromkeys(backup for plan in plans for backup in plan.restored):
        earlier, restored = Workspaces.read(backup), (each for plan in plans for each in plan.restored.get(backup, ()))
        workspaces.take_from(earlier, ids.intersection(restored), is_all=is_all)
        if is_all:
            workspaces.initialise_like(earlier)
    for entry in entries:
        workspaces.enter(entry)
    return workspaces.writes()


def _list_in_the_sidebar(
    writer: Writer, plans: Sequence[ImportPlan], sessions: Sequence[SessionResult], *, is_all: bool
) -> list[Result]:
    """Of one home. Also those that were there: a run that was stopped may not have got as far as the list."""
    into, choices = plans[0].into, {key: value for plan in plans for key, value in plan.choices.items()}
    in_the_home = (session for session in sessions if session.home == str(into.home) and not session.error)
    entries = [entry._replace(choices=choices.get(entry.session, Choices())) for entry in sidebar_entries(in_the_home)]
    if not entries:
        return []
    faults = faults_of_the_list(Store.read(into.home, into.root, DECODED_BYTES))
    return [*faults] or [
        writer.write_shared_files(into.home, partial(_writes_for_the_sidebar, into.home, plans, entries, is_all=is_all))
    ]


def write_import(plans: Sequence[ImportPlan], options: Options, *, is_all: bool) -> list[Result]:
    """`is_all` if the home has no session but those that a backup restores."""
    writer = Writer("import", options)
    for plan in plans:
        writer.transaction.note_stores(
            plan.into.home, [plan.own_store.to_note] if plan.own_store.to_note and plan.new_sessions else []
        )
    shared: list[Result] = [*_bring_attachments(writer, plans)]
    sessions: list[SessionResult] = []
    for plan in plans:
        shared += _bring_schedules(writer, plan)
        sessions += [writer.create(new, in_the_sidebar=False) for new in plan.new_sessions.values()] + plan.unchanged
    listed: list[Result] = []
    for home in dict.fromkeys(plan.into.home for plan in plans):
        listed += _list_in_the_sidebar(
            writer, [plan for plan in plans if plan.into.home == home], sessions, is_all=is_all
        )
    return [*sessions[:1], *shared, *sessions[1:], *listed]
