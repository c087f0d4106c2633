"""Works out the steps that reverse a recorded change."""

import os
from collections.abc import Iterator
from pathlib import Path

from sessiondoctor._errors import DoctorError
from sessiondoctor._store import files, sidecars
from sessiondoctor._store.inventory import peek_header
from sessiondoctor._store.records import Change, Wrote
from sessiondoctor._store.steps import Remove, Rename, Step, Write


def _is_within(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _is_at_home(path: Path, home: Path) -> bool:
    """`sessions` itself may be a link to another disk."""
    return _is_within(path, home) or _is_within(path, home / "sessions")


def _restoring(change: Change, step: Wrote, now: str | None) -> Step:
    # The first release wrote through links. One may lead out of the home, but only to the very file that it wrote.
    path = change.now_at(step)
    is_ours = peek_header(path) if step.role == "log" else _is_within(path, change.home / "storages")
    if not (now == step.after and is_ours) and not _is_at_home(path, change.home):
        raise DoctorError(f"{step.path} leads outside the home, and is not as the run left it; restore it by hand")
    if step.before is None:
        assert now is not None
        return Remove(step.path, now)
    return Write(step.role, step.path, step.original(), now)


def _moving_back(change: Change, step: Rename, *, force: bool) -> Iterator[Step]:
    if not os.path.lexists(change.now_at(step)):
        if not force and not os.path.lexists(step.path):
            raise DoctorError(f"{step.destination} is gone; with --force, undo takes back the rest")
        return
    if not all(_is_at_home(path.parent, change.home) for path in (step.path, step.destination)):
        raise DoctorError(f"{step.path} leads outside the home; move it back by hand")
    yield Rename(step.destination, step.path)


def steps_back(change: Change, *, force: bool) -> list[Step]:
    """Last first. It reads every backup that it needs, so a damaged one stops the undo before it has begun."""
    steps: list[Step] = []
    # A cache that dsh has rebuilt describes the repaired log, and must go before that log does.
    if change.session and any(log.before for log in change.logs):
        steps += sidecars.cache_resets(change.home, change.session)
    reset = {step.path for step in steps}
    for step in reversed(change.steps):
        if isinstance(step, Rename):
            steps += _moving_back(change, step, force=force)
            continue
        now = files.hash_of(change.now_at(step))
        if now == step.before or step.path in reset:
            continue
        is_cache_of_a_new_session = step.role == "cache" and step.before is None
        if step.role == "log" or now == step.after or is_cache_of_a_new_session:
            steps.append(_restoring(change, step, now))
        elif step.enters:
            steps += sidecars.Workspaces(change.home).leaving(step.enters)
    return steps
