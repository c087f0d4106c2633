"""`move`: gives sessions the new place of their project. It repairs nothing, so it works on damaged logs too."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor import _sandbox
from sessiondoctor._errors import EXTERNAL, DoctorError
from sessiondoctor._formats.directories import FolderMove, moved_lines, names_folders_in_its_rows
from sessiondoctor._language import tr, tr_later
from sessiondoctor._report.change_text import with_outcome, write_ending, write_named
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page, home_relative
from sessiondoctor._results import PartlyDone, Report, SessionResult, failed
from sessiondoctor._run.examining import describe
from sessiondoctor._run.opening import open_sessions
from sessiondoctor._run.options import Options, Request, options_for
from sessiondoctor._run.results import FileResult, Result, make_report, session_results
from sessiondoctor._run.survey import faults_of_the_list, stores_left_out
from sessiondoctor._run.writing import Writer
from sessiondoctor._store import caches, files
from sessiondoctor._store.duplicates import deduplicated
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.layout import workspace_key
from sessiondoctor._store.listing import Folder, Store
from sessiondoctor._store.project_folders import folder_move_for
from sessiondoctor._store.reading import readable_lines
from sessiondoctor._store.selection import PathOrId
from sessiondoctor._store.sources import source_of
from sessiondoctor._store.steps import Rename, Write
from sessiondoctor._store.workspaces import Enter, Workspaces
from sessiondoctor._verbs import Done
from sessiondoctor._words import plural

_UNREADABLE = tr_later("its header cannot be read, so it was not moved; `doctor scan` says what to do first")


class MoveRequest(Request, frozen=True, kw_only=True):
    old: PathOrId
    new: PathOrId


def _is_concerned(store: Store, folder: Folder, folder_move: FolderMove) -> bool:
    if not folder.header:
        return folder.path.parent.name.casefold() in (workspace_key(old).casefold() for old in folder_move.old)
    if folder_move.applied_to(folder.header.get("cwd")):
        return True
    has_arrived = store.is_in_a_home and folder_move.has_arrived(folder.header.get("cwd", ""))
    if has_arrived and folder_move.applied_to(caches.cached(store.home, folder.id, "identity", "cwd")):
        return True  # a run was stopped before it got to the cache
    if names_folders_in_its_rows(folder.current.version):
        with suppress(*EXTERNAL):  # it may have changed into the project's folder later, or presented a file there
            return bool(moved_lines(readable_lines(folder.current.path, store.max_size), folder_move))
    return False


def _new_folder(store: Store, folder: Folder, cwd: str | None) -> Path:
    new_folder = store.folder_for(folder.header | {"cwd": cwd}) if cwd else folder.path
    if files.is_same_folder(new_folder, folder.path):
        return folder.path
    if files.exists(new_folder):
        raise DoctorError(tr("{new_folder} is in the way; `doctor scan` says what to do first", new_folder=new_folder))
    return new_folder


def _move(writer: Writer, store: Store, folder: Folder, folder_move: FolderMove) -> SessionResult:
    result = describe(source_of(store, folder))
    if not folder.header:
        return failed(result, DoctorError(tr(_UNREADABLE)))
    cwd = folder_move.applied_to(folder.header.get("cwd"))
    try:
        new_folder = _new_folder(store, folder, cwd)
        changes = writer.relocate(store, folder.id, [Rename(folder.path, new_folder)], folder_move)
    except (*EXTERNAL, PartlyDone) as error:
        return failed(result, error)
    file = str(new_folder / folder.current.path.name)
    return replace(result, outcome="moved", file=file, workspace=cwd or result.workspace, changes=changes)


def _shared_steps(
    home: Path, moved: Sequence[SessionResult], staying: Collection[str], folder_move: FolderMove
) -> list[Write]:
    """The writes to the sidebar's list and the shared caches, for the sessions that have moved."""

    def new_cwd(session_id: str, cwd: str) -> str | None:
        return None if session_id in staying else folder_move.applied_to(cwd)

    workspaces = Workspaces.read(home)
    workspaces.follow(folder_move, staying)
    for result in moved:  # while the folder was gone, dsh may have dropped some from the list
        if result.id and result.workspace and not result.subagent:
            workspaces.enter(Enter(result.id, result.workspace))
    return workspaces.writes() + caches.shared_files_following(home, new_cwd)


def _move_all(stores: Sequence[Store], folder_move: FolderMove, options: Options) -> list[Result]:
    writer, home = Writer("move", options), stores[0].home
    folders = ((store, folder) for store in stores for folder in deduplicated(store).keepers)
    concerned = [(store, folder) for store, folder in folders if _is_concerned(store, folder, folder_move)]
    results: list[SessionResult] = []
    is_disk_full = False
    for store, folder in concerned:
        results.append(_move(writer, store, folder, folder_move))
        if is_disk_full := results[-1].is_disk_full:
            break
    moved = [result for result in results if result.outcome == "moved"]
    if not stores[0].is_in_a_home or (is_disk_full and not moved):
        return [*results]
    staying = {folder.id for _, folder in concerned} - {result.id for result in moved}
    shared = writer.write_shared_files(home, partial(_shared_steps, home, moved, staying, folder_move))
    is_the_same_failure = is_disk_full and isinstance(shared, FileResult)
    return [*results] if is_the_same_failure else [*results, shared]


def _move_in_the_home(folder_move: FolderMove, options: Options) -> Report:
    with open_sessions([options.home] if options.home_choice.named else [], options) as selection:
        stores = [chosen.store for chosen in selection.stores.values()]
        homes, named = sorted({store.home for store in stores}), Inventory(options.home)
        if selection.outside_homes or not homes or (len(homes) > 1 and not set(homes) <= set(named.homes)):
            raise DoctorError(tr("{home} is not a dsh home", home=options.home))
    by_home = [[store for store in stores if store.home == each] for each in homes]
    # With a list that dsh refuses, the sidebar could not follow.
    results: list[Result] = [fault for own in by_home for fault in faults_of_the_list(own[0])]
    results = results or [result for own in by_home for result in _move_all(own, folder_move, options)]
    is_idle = not session_results(results)
    cwds = (cwd for store in stores for cwd in store.workspaces.values())
    if is_idle and not any(map(folder_move.has_arrived, cwds)):
        raise DoctorError(
            tr("no session has the workspace {old}, or one under it; `doctor list` shows them", old=folder_move.old[0])
        )
    return make_report("move", [*results, *stores_left_out(selection)], options)


def move(request: MoveRequest) -> Done:
    options, old = options_for(request), os.fspath(request.old)
    folder_move = folder_move_for(old, os.fspath(request.new))
    report = _move_in_the_home(folder_move, options)
    return Done(report, Invocation.of(options, report), partial(_write_text, old=old, new=folder_move.new))


def _write_text(page: Page, report: Report, invocation: Invocation, old: str, new: str) -> None:
    done, folder = with_outcome(report, "moved"), home_relative(new)
    heading = tr("Would move {sessions} to {folder}") if report.dry_run else tr("Moved {sessions} to {folder}")
    write_named(page, report, heading.format(sessions=plural(len(done), "session"), folder=folder), done, invocation)
    if not done and not report.exit_code:
        page.paragraph(
            tr("No session is in {old}, and some are in {folder} already.", old=home_relative(old), folder=folder)
        )
    workspaces = {session.workspace for session in done if session.workspace}
    unseen = (workspace for workspace in workspaces if not files.is_folder(workspace))
    for gone in sorted(workspace for workspace in unseen if not _sandbox.may_hide(workspace)):
        page.paragraph(tr("{folder} does not exist yet, and dsh needs it.", folder=home_relative(gone)), style="warn")
    write_ending(page, report, invocation)
