"""`undo`: takes a run's changes back, last first, after proving that each file is as the run left it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sessiondoctor import _limits
from sessiondoctor._errors import DoctorError, InUse, as_doctor_error
from sessiondoctor._ops.examine import failed
from sessiondoctor._ops.survey import report
from sessiondoctor._results import FileChange, Finding, Report, SessionResult
from sessiondoctor._store import files, lock, records, sidecars
from sessiondoctor._store.inventory import generations, peek_header
from sessiondoctor._store.journal import UNDONE, Write, backups
from sessiondoctor._store.layout import LOCK_NAME, default_home
from sessiondoctor._store.records import Change, Moved, Wrote
from sessiondoctor._store.targets import Chosen, Target, resolve


@dataclass(frozen=True)
class _Scope:
    home: Path
    chosen: Chosen | None  # None for the whole home

    def changes(self, run: int, folder: Path) -> list[Change]:
        found = list(records.changes_of(self.home, run, folder))
        if (chosen := self.chosen) is None:
            return found
        ids = {folder.id for folder in chosen.folders}
        # migrate takes a parent's subagents along, so undo does too.
        waiting = ids if found and found[0].command == "migrate" else set()
        while waiting := {child.id for parent in waiting for child in chosen.store.subagents.get(parent, ())} - ids:
            ids = ids | waiting
        return [c for c in found if c.session in ids or any(chosen.includes(step.path.parent) for step in c.steps)]


def _scopes(targets: Iterable[Target]) -> list[_Scope]:
    """A home counts even if the last run left no log in it."""
    scopes, rest = [], []
    for target in list(targets) or [default_home() / "sessions"]:
        path = Path(os.path.abspath(os.path.expanduser(target)))
        home = path.parent if path.name == "sessions" else path
        if os.fspath(target) and backups(home).is_dir():
            scopes.append(_Scope(home, None))
        else:
            rest.append(target)
    if rest:
        selection = resolve(rest, _limits.DECODED_BYTES)
        if selection.loose or selection.unreadable:
            raise DoctorError("undo works on a dsh home; a log outside one is never changed")
        scopes += (_Scope(c.store.home, None if c.store.root in c.scopes else c) for c in selection.stores.values())
    return list({scope.home: scope for scope in reversed(scopes)}.values())[::-1]


def _is_within(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _is_at_home(path: Path, home: Path) -> bool:
    """`sessions` itself may be a link to another disk."""
    return _is_within(path, home) or _is_within(path, home / "sessions")


def _obstacle(change: Change) -> str | None:
    own = {step.path for step in change.steps}
    for step in change.main_steps:
        if isinstance(step, Wrote) and step.role == "log" and (now := files.hash_of(step.path)) != step.before:
            if now != step.after:
                return f"{step.path.name} has changed since run {change.run:04}"
            newest = generations(step.path.parent)[-1].path
            if newest not in own and newest.name.removesuffix(".zstd") != step.path.name.removesuffix(".zstd"):
                return f"the session has gone on in {newest.name} since run {change.run:04}"
    return None


def _apply(writes: list[Write]) -> None:
    for write in writes:
        files.replace(write.path, write.data, write.before or "")


def _restore(change: Change, step: Wrote, now: str | None) -> FileChange:
    original = step.original() if step.before else None
    # A link may lead out of the home, but only to the very log or cache that the run wrote through it.
    recognised = now == step.after and (
        peek_header(step.path) if step.role == "log" else _is_within(step.path, change.home / "storages")
    )
    if not recognised and not _is_at_home(step.path, change.home):
        raise DoctorError(f"{step.path} leads outside the home, and is not as the run left it; restore it by hand")
    kept = None
    if now not in (None, step.after):
        kept = files.free_name(change.folder / f"replaced-{step.path.name}")
        files.put(kept, files.read(step.path))
    if original is None:
        if files.hash_of(step.path) != now:
            raise InUse(files.CHANGED)
        step.path.unlink()
        files.sync_folder(step.path.parent)
    elif now is None:
        files.make_folder(step.path.parent)
        files.create(step.path, original)
    else:
        files.replace(step.path, original, now)
    backup = str(kept) if kept else None
    return FileChange(path=str(step.path), sha256_before=now, sha256_after=step.before, backup=backup, run=change.run)


def _move_back(change: Change, step: Moved) -> Iterator[FileChange]:
    if not os.path.lexists(step.destination):
        if not os.path.lexists(step.path):
            raise DoctorError(f"{step.destination} is gone")
        return
    if not all(_is_at_home(path.parent, change.home) for path in (step.path, step.destination)):
        raise DoctorError(f"{step.path} leads outside the home; move it back by hand")
    files.move(step.destination, step.path)
    with suppress(OSError):
        step.destination.parent.rmdir()
    yield FileChange(path=str(step.destination), moved_to=str(step.path), run=change.run)


def _reverse(change: Change) -> Iterator[FileChange]:
    writes = [step for step in change.steps if isinstance(step, Wrote)]
    for write in writes:
        if write.before and write.role == "log":
            write.original()  # a damaged backup must stop the undo before it has begun
    # A cache that dsh has rebuilt describes the repaired log, and must go before that log does.
    if change.session and any(step.role == "log" and step.before for step in writes):
        _apply(sidecars.cache_resets(change.home, change.session))
    for step in reversed(change.steps):
        if isinstance(step, Moved):
            yield from _move_back(change, step)
        elif (now := files.hash_of(step.path)) == step.before:
            continue
        elif step.role == "log" or now == step.after:
            yield _restore(change, step, now)
        elif step.enters:
            _apply(sidecars.Workspaces(change.home).leaving(step.enters))


def _remove_empty_folders(change: Change) -> None:
    for step in change.steps:
        if isinstance(step, Wrote) and step.role == "log" and step.before is None:
            with suppress(OSError):
                if set(os.listdir(step.path.parent)) <= {LOCK_NAME}:
                    (step.path.parent / LOCK_NAME).unlink(missing_ok=True)
                    step.path.parent.rmdir()


def _undo(change: Change, force: bool) -> SessionResult:
    main = change.main_steps[-1]
    header = peek_header(main.path) if isinstance(main, Wrote) else {}
    result = SessionResult(file=str(main.path), home=str(change.home), id=change.session, workspace=header.get("cwd"))
    logs = {step.path.parent for step in change.steps if isinstance(step, Wrote) and step.role == "log"}
    moved = {step.destination for step in change.steps if isinstance(step, Moved)}
    try:
        title = sidecars.cached(change.home, change.session, "rows", "title", "val") if change.session else None
        result = replace(result, title=title if isinstance(title, str) else None)
        with lock.home_lock(change.home), ExitStack() as held:
            for folder in filter(Path.is_dir, logs | moved):
                held.enter_context(
                    lock.session_lock(folder, create=folder in logs and _is_at_home(folder, change.home))
                )
            if not force and (obstacle := _obstacle(change)):
                advice = "With --force, undo goes ahead, and keeps a copy of what it replaces."
                return replace(result, findings=(Finding(rule="changed-since-run", detail=obstacle, advice=advice),))
            changes = tuple(_reverse(change))
            files.put(change.folder / UNDONE, b"")
            _remove_empty_folders(change)
    except (OSError, DoctorError) as error:
        return failed(result, error)
    return replace(result, outcome="restored", changes=changes)


def _standing(scope: _Scope, run: int | None) -> list[Change]:
    runs = records.runs(scope.home)
    if run is not None and run not in dict(runs):
        raise DoctorError(f"there is no run {run:04} in {scope.home}; `doctor undo --list` shows the runs")
    for number, folder in reversed(runs):
        if run in (None, number) and (
            changes := [change for change in scope.changes(number, folder) if change.stands()]
        ):
            return changes
    return []


def undo(targets: Iterable[Target], run: int | None, force: bool) -> Report:
    try:
        due = [change for scope in _scopes(targets) for change in reversed(_standing(scope, run))]
    except OSError as error:
        raise as_doctor_error(error) from None
    return report("undo", [_undo(change, force) for change in due])


@dataclass(frozen=True)
class PastRun:
    home: str
    run: int
    command: str
    time: str
    changes: int
    standing: int
    folder: str


def history(targets: Iterable[Target]) -> list[PastRun]:
    past = []
    for scope in _scopes(targets):
        for number, folder in records.runs(scope.home):
            if changes := scope.changes(number, folder):
                standing = sum(change.stands() for change in changes)
                past.append(
                    PastRun(
                        str(scope.home),
                        number,
                        changes[0].command,
                        changes[0].time,
                        len(changes),
                        standing,
                        str(folder),
                    )
                )
    return past
