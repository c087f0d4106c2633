"""Works out the steps that reverse a recorded change."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._store import caches, files
from sessiondoctor._store.attachments import attachments_in
from sessiondoctor._store.inventory import peek_header
from sessiondoctor._store.journal import RECORD
from sessiondoctor._store.layout import LOG_NAME
from sessiondoctor._store.reading import readable_lines
from sessiondoctor._store.records import Change, Wrote, folder_of
from sessiondoctor._store.steps import Remove, Rename, Step, Write
from sessiondoctor._store.workspaces import Workspaces


def _is_within(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _is_at_home(path: Path, home: Path) -> bool:
    """`sessions` itself may be a link to another disk."""
    return _is_within(path, home) or _is_within(path, home / "sessions")


def _restoring(change: Change, step: Wrote, now: str | None) -> Step:
    # The first release wrote through links. One may lead out of the home, but only to the very file that it wrote.
    path = change.now_at(step)
    is_ours = peek_header(path) if step.role == "log" else _is_within(path, change.home / folder_of(step.role))
    if not (now == step.after and is_ours) and not _is_at_home(path, change.home):
        raise DoctorError(
            tr("{path} leads outside the home, and is not as the run left it; restore it by hand", path=step.path)
        )
    if step.before is None:
        assert now is not None
        return Remove(step.path, now)
    return Write(step.role, step.path, step.original(), now)


def _moving_back(change: Change, step: Rename, *, force: bool) -> Iterator[Step]:
    if not os.path.lexists(change.now_at(step)):
        if not force and not os.path.lexists(step.path):
            raise DoctorError(
                tr("{destination} is gone; with --force, undo takes back the rest", destination=step.destination)
            )
        return
    if not all(_is_at_home(path.parent, change.home) for path in (step.path, step.destination)):
        raise DoctorError(tr("{path} leads outside the home; move it back by hand", path=step.path))
    yield Rename(step.destination, step.path)


def attachments_used_since(changes: Sequence[Change], leaving: Collection[Path]) -> set[str]:
    """dsh stores equal files once, so another session may since have come to use one that the run brought."""
    brought = [change for change in changes if any(step.role == "attachment" for step in change.files)]
    if not brought:
        return set()
    since = (brought[0].folder / RECORD).stat().st_mtime
    logs = (log for log in brought[0].home.glob("sessions/*/*/*") if LOG_NAME.fullmatch(log.name))
    newer = (log for log in logs if log not in leaving and log.stat().st_mtime >= since)
    return {wanted.digest for log in newer for wanted in attachments_in(readable_lines(log, DECODED_BYTES))}


def _cache_resets(change: Change) -> list[Write]:
    """A cache that dsh has rebuilt describes the changed log, and must go before that log does."""
    backups = [log.backup for log in change.logs if log.backup]
    if not change.session or not backups:
        return []
    if change.command != "move":
        return caches.resets(change.home, change.session)
    # A move changes no seq, so only a record that dsh has rewritten is in the way.
    if any(step.role == "cache" and files.hash_of(step.path) in (step.before, step.after) for step in change.files):
        return []
    return caches.record_reset(change.home, change.session, cwd=peek_header(backups[-1]).get("cwd"))


def steps_back(change: Change, *, force: bool, needed: Collection[str] = ()) -> list[Step]:
    """Last first. It reads every backup that it needs, so a damaged one stops the undo before it has begun.

    `needed` are the digests of the attachments that must stay.
    """
    steps: list[Step] = [*_cache_resets(change)]
    reset = {step.path for step in steps}
    for step in reversed(change.steps):
        if isinstance(step, Rename):
            steps += _moving_back(change, step, force=force)
            continue
        now = files.hash_of(change.now_at(step))
        if now == step.before or step.path in reset:
            continue
        if step.role == "attachment" and (now != step.after or any(part in needed for part in step.path.parts[-2:])):
            continue
        is_cache_of_a_new_session = step.role == "cache" and step.before is None
        if step.role == "log" or now == step.after or is_cache_of_a_new_session:
            steps.append(_restoring(change, step, now))
        elif step.enters:
            workspaces = Workspaces.read(change.home)
            workspaces.put_back(step.enters, Workspaces(change.home, step.original()))
            steps += workspaces.writes()
    return steps
