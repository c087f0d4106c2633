"""`move`: gives sessions the new place of their project. It repairs nothing, so it works on damaged logs too."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path, PureWindowsPath

from sessiondoctor._codec.log_text import read_log
from sessiondoctor._codec.substitute import substituted
from sessiondoctor._errors import EXTERNAL, DoctorError, InSqlite
from sessiondoctor._formats.directories import Rehoming, is_absolute_somewhere, is_foreign, rehomed_lines
from sessiondoctor._formats.format import format_named
from sessiondoctor._language import tr, tr_later
from sessiondoctor._paths import absolute, plain
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run.options import Options
from sessiondoctor._run.publish import with_shared_change
from sessiondoctor._run.sessions import describe, failed
from sessiondoctor._run.survey import report
from sessiondoctor._store import caches, files
from sessiondoctor._store.duplicates import deduplicated
from sessiondoctor._store.inventory import Folder, Store, generations
from sessiondoctor._store.layout import workspace_key
from sessiondoctor._store.reading import readable_lines
from sessiondoctor._store.selection import PathOrId, whole_store
from sessiondoctor._store.sources import source_of
from sessiondoctor._store.steps import Rename, Step, Write
from sessiondoctor._store.transaction import PartlyDone, Transaction
from sessiondoctor._store.workspaces import Workspaces

_UNREADABLE = tr_later("its header cannot be read, so it was not moved; `doctor scan` says what to do first")


def rehoming_for(old: str, new: str) -> Rehoming:
    if not old or not new:
        raise DoctorError(tr("name the old folder and the new one"))
    # The old path may be another system's. On this one, dsh may have been given it through a link.
    typed = plain(absolute(old))
    spellings: tuple[str, ...] = (old,) if is_absolute_somewhere(old) else (typed,)
    if _is_for_this_system(spellings[0]):
        spellings += (os.path.realpath(typed),)
    return Rehoming(spellings, workspace_path(new))


def _is_for_this_system(path: str) -> bool:
    return bool(PureWindowsPath(path).drive) == (os.name == "nt")


def workspace_path(typed: str) -> str:
    if is_foreign(typed):
        raise DoctorError(
            tr("{typed} is a Windows path; run this command on the machine that has the project", typed=typed)
        )
    path = absolute(typed)
    if path.exists() and not path.is_dir():
        raise DoctorError(tr("{path} is not a folder", path=path))
    return plain(path)


def _is_concerned(store: Store, folder: Folder, rehoming: Rehoming) -> bool:
    if not folder.header:
        return folder.path.parent.name.casefold() in (workspace_key(old).casefold() for old in rehoming.old)
    if rehoming.applied_to(folder.header.get("cwd")):
        return True
    has_arrived = store.is_in_a_home and rehoming.has_arrived(folder.header.get("cwd", ""))
    if has_arrived and rehoming.applied_to(caches.cached(store.home, folder.id, "identity", "cwd")):
        return True  # a run was stopped before it got to the cache
    log_format = format_named(folder.current.version)
    with suppress(*EXTERNAL):  # it may have changed into the project's folder later
        return bool(
            log_format
            and log_format.needs_workspace
            and rehomed_lines(readable_lines(folder.current.path, store.max_size), rehoming)
        )
    return False


def _log_writes(store: Store, folder: Path, new_folder: Path, rehoming: Rehoming) -> Iterator[Write]:
    """Every generation, since an older dsh reads the older ones. The newest comes last: a rerun goes by its header."""
    for log in generations(folder):
        old = files.slices(log.path, store.max_size, moves_to=new_folder / log.path.name)
        before, text = files.sha256(old), read_log(old, store.max_size)
        if not (changes := rehomed_lines(text.lines, rehoming)):
            continue
        new = substituted(old, changes, compressed=text.compressed, only_the_header=list(changes) == [text.lines[0]])
        wanted = (changes.get(line, line) for line in text.lines)
        if any(line != other for line, other in zip_longest(wanted, read_log(new, store.max_size).lines)):
            raise DoctorError(
                tr("{name} is too damaged to be moved; `doctor scan` says what to do first", name=log.path.name)
            )
        yield Write("log", new_folder / log.path.name, new, before)


def _move(transaction: Transaction, store: Store, folder: Folder, rehoming: Rehoming) -> SessionResult:
    result = describe(source_of(store, folder))
    if store.in_sqlite.has(folder.id):
        return failed(result, InSqlite())
    if not folder.header:
        return failed(result, DoctorError(tr(_UNREADABLE)))
    cwd = rehoming.applied_to(folder.header.get("cwd"))
    new_folder = store.folder_for(folder.header | {"cwd": cwd}) if cwd else folder.path
    if new_folder.exists() and new_folder.samefile(folder.path):
        new_folder = folder.path
    elif os.path.lexists(new_folder):
        return failed(
            result,
            DoctorError(tr("{new_folder} is in the way; `doctor scan` says what to do first", new_folder=new_folder)),
        )
    try:
        with transaction.locked(store.home, [folder.path]):
            steps: list[Step] = [Rename(folder.path, new_folder)] if new_folder != folder.path else []
            steps += _log_writes(store, folder.path, new_folder, rehoming)
            if store.is_in_a_home:
                steps += caches.record_reset(store.home, folder.id, cwd=cwd or folder.header.get("cwd"))
            changes = transaction.commit(store.home, folder.id, steps)
    except (*EXTERNAL, PartlyDone) as error:
        return failed(result, error)
    file = str(new_folder / folder.current.path.name)
    return replace(result, outcome="moved", file=file, workspace=cwd or result.workspace, changes=changes)


def _shared_steps(home: Path, results: Sequence[SessionResult], rehoming: Rehoming) -> list[Write]:
    staying = {result.id for result in results if result.id and result.outcome != "moved"}
    workspaces = Workspaces.read(home)
    workspaces.rehome(rehoming, staying)
    for result in results:  # while the folder was gone, dsh may have dropped some from the list
        if result.outcome == "moved" and result.id and result.workspace and not result.subagent:
            workspaces.enter(result.id, result.workspace)
    return workspaces.writes() + caches.shared_files_rehomed(home, rehoming, staying)


def move(rehoming: Rehoming, home: PathOrId | None, options: Options) -> Report:
    store = whole_store(home, options.max_size)
    transaction = Transaction("move", dry_run=options.dry_run)
    concerned = [folder for folder in deduplicated(store).keepers if _is_concerned(store, folder, rehoming)]
    results = [_move(transaction, store, folder, rehoming) for folder in concerned]
    if store.is_in_a_home:
        results = with_shared_change(
            transaction, store.home, results, partial(_shared_steps, store.home, results, rehoming)
        )
    if not results and not any(rehoming.has_arrived(cwd) for cwd in store.workspaces.values()):
        raise DoctorError(
            tr("no session has the workspace {old}, or one under it; `doctor list` shows them", old=rehoming.old[0])
        )
    return report("move", results, dry_run=options.dry_run)
