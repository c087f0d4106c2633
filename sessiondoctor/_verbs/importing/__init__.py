"""`import`: brings exports, loose logs and other homes into a home. Nothing is written until all have been read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sessiondoctor._errors import DoctorError, as_doctor_error
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._paths import absolute
from sessiondoctor._results import FileChange, PartlyDone, Report, SessionResult
from sessiondoctor._run.opening import open_sessions
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.results import Result, SharedReceipts, report
from sessiondoctor._run.survey import faults_of_the_list
from sessiondoctor._run.writing import Writer, sidebar_entries
from sessiondoctor._store import files
from sessiondoctor._store.attachments import Wanted
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.layout import default_home
from sessiondoctor._store.listing import Store
from sessiondoctor._store.own_stores import OwnStore, own_store_for
from sessiondoctor._store.project_folders import workspace_path
from sessiondoctor._store.removals import Removals
from sessiondoctor._store.schedules import restoring_schedules
from sessiondoctor._store.selection import PathOrId, Selection
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Write
from sessiondoctor._store.workspaces import Choices, Enter, Workspaces
from sessiondoctor._verbs.importing.candidates import Candidate, chosen_by_id, id_of, import_sources, without_removed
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


def _listing(home: Path, plans: Sequence[ImportPlan], entries: Sequence[Enter], *, is_all: bool) -> list[Write]:
    """A restored session gets the place that it had. `is_all` if the home has no other session."""
    workspaces, ids = Workspaces.read(home), {entry.session for entry in entries}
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
        writer.write_shared_files(into.home, partial(_listing, into.home, plans, entries, is_all=is_all))
    ]


class _Routes:
    """Says which store of the home each log goes to."""

    def __init__(self, selection: Selection, target: Inventory) -> None:
        self._first, self._removals = OwnStore(target.home, target.first_root), cache(Removals)
        stores = (chosen.store for chosen in selection.stores.values())
        self._by_source = {store: own_store_for(store, selection.whole_homes, target) for store in stores}

    def store_for(self, candidate: Candidate) -> OwnStore:
        return self._by_source[candidate.store] if candidate.store else self._first

    def is_removed(self, candidate: Candidate) -> bool:
        """From the home that it would go to, perhaps after the last backup."""
        own = self.store_for(candidate)
        return self._removals(own.home).has(id_of(candidate), own.root)


def _plans_for(
    candidates: Sequence[Candidate], routes: _Routes, target: Inventory, workspace: str | None, options: Options
) -> list[ImportPlan]:
    by_root: dict[Path, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_root[routes.store_for(candidate).root].append(candidate)
    spread = Counter(each for group in by_root.values() for each in set(map(id_of, group))) if len(by_root) > 1 else {}
    twins, plans = {session_id for session_id, stores in spread.items() if stores > 1}, []
    for group in by_root.values():
        plans.append(plan := ImportPlan(routes.store_for(group[0]), target.stores, twins, workspace, options))
        for candidate in group:
            plan.take(candidate._replace(own_store=routes.store_for(candidate)))
        plan.finish()
    return plans


def _carry_out(plans: Sequence[ImportPlan], options: Options, *, is_all: bool) -> list[Result]:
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


class Import(NamedTuple):
    report: Report
    removed: list[str]  # the ids of the sessions of a backup that stayed away, without their subagents


def import_sessions(
    paths: Iterable[PathOrId],
    home: PathOrId | None,
    workspace: str | None,
    options: Options,
    progress: Progress | None = None,
    *,
    only: Sequence[str] = (),
    trust: bool = False,
) -> Import:
    options = replace(options, progress=progress).with_bit_search() if options.allows_bit_search else options
    target, workspace = (
        Inventory(absolute(home) if home else default_home(), options.max_size),
        workspace and workspace_path(workspace),
    )
    with open_sessions(paths, options) as selection:
        (found, unread), routes = import_sources(selection, trusts_all=trust), _Routes(selection, target)
        candidates = chosen_by_id(found, only) if only else without_removed(found, selection, routes.is_removed)
        coming = set(map(id_of, candidates)) if len(candidates) < len(found) and not only else None
        away = (each for each in found if coming is not None and id_of(each) not in coming)
        removed = sorted({id_of(each) for each in away if each.source.header().get("origin") != "subagent"})
        plans = _plans_for(candidates, routes, target, workspace, options)
        restored = {each for plan in plans for ids in plan.restored.values() for each in ids}
        results = _carry_out(plans, options, is_all=target.folders_by_id.keys() <= restored)
    return Import(report("import", [*results, *unread], dry_run=options.dry_run), removed)
