"""Works out the steps that reverse a recorded change."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._store import caches, files, records
from sessiondoctor._store.attachments import attachments_in
from sessiondoctor._store.homes import store_roots
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.journal import RECORD
from sessiondoctor._store.layout import set_aside_path
from sessiondoctor._store.listing import peek_header
from sessiondoctor._store.reading import readable_lines
from sessiondoctor._store.records import Change, Wrote, folder_of
from sessiondoctor._store.steps import Remove, Rename, Step, Write
from sessiondoctor._store.workspace_merging import MergingWorkspaces
from sessiondoctor._store.workspaces import Workspaces


def _is_at_home(path: Path, home: Path) -> bool:
    """A store may lie on another disk, by a link or by a profile's setting."""
    if files.lies_in(path, home):
        return True
    return any(
        files.lies_in(path, folder) for root in store_roots(home) for folder in (root, set_aside_path(root, root))
    )


def _restoring(change: Change, step: Wrote, now: str | None) -> Step:
    # The first release wrote through links. One may lead out of the home, but only to the very file that it wrote.
    path = change.now_at(step)
    is_ours = peek_header(path) if step.role == "log" else files.lies_in(path, change.home / folder_of(step.role))
    if not (now == step.after and is_ours) and not _is_at_home(path, change.home):
        raise DoctorError(
            tr("{path} leads outside the home, and is not as the run left it; restore it by hand", path=step.path)
        )
    if step.before is None:
        assert now is not None
        return Remove(step.path, now)
    return Write(step.role, change.restored_at(step), step.original(), now)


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


def has_moved_on(log: Path) -> bool:
    """Whether the session's folder is gone from here, and stands under another workspace."""
    return not log.parent.exists() and any(log.parents[2].glob(f"*/{log.parent.name}/session*.jsonl*"))


def still_needed(changes: Sequence[Change], leaving: Collection[Path], written_later: Collection[Path]) -> list[Change]:
    """Those that brought an attachment which another session may have come to use. dsh stores equal files once."""
    brought = [change for change in changes if change.attachments]
    if not brought:
        return []
    since = (brought[0].folder / RECORD).stat().st_mtime
    if (inventory := Inventory(brought[0].home)).out_of_reach:
        return brought
    paths = (log.path for folder in inventory.folders for log in folder.logs)
    logs = (log for log in paths if log not in leaving and log.is_file())
    newer = (log for log in logs if log in written_later or log.stat().st_mtime >= since)
    cited = {wanted.digest for log in newer for wanted in attachments_in(readable_lines(log, DECODED_BYTES))}
    return [change for change in brought if not cited.isdisjoint(change.attachments[0].path.parts[-2:])]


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


def _with_earlier_bytes(home: Path, write: Write) -> Step:
    """Undoing in another order can lead back to what a shared file once said. Then it gets those very bytes."""
    wanted = loads_object(write.data[:])
    steps = (step for run in records.runs(home) for change in run.changes for step in change.files)
    for step in steps:
        if step.path == write.path and step.backup:
            earlier = files.read_if_present(step.backup) or b""
            if loads_object(earlier) == wanted:
                return write._replace(data=earlier)
    return write


def _earlier_list(change: Change, step: Wrote) -> Workspaces:
    return Workspaces(change.home, None if step.before is None else step.original()[:])


def _listing_as_before(change: Change, step: Wrote, session_ids: Collection[str]) -> list[Step]:
    workspaces = MergingWorkspaces.read(change.home)
    earlier = _earlier_list(change, step)
    workspaces.put_back(session_ids, earlier)
    if change.command != "move":  # which takes no mark away, so the user has
        workspaces.mark_as(earlier, session_ids)
    return [_with_earlier_bytes(change.home, write) for write in workspaces.writes()]


def steps_back(change: Change, *, force: bool, still_moved: Collection[str] = ()) -> list[Step]:
    """Last first. It reads every backup that it needs, so a damaged one stops the undo before it has begun.

    The sessions that are `still_moved` keep their place in the sidebar.
    """
    steps: list[Step] = [*_cache_resets(change)]
    reset = {step.path for step in steps}
    for step in reversed(change.steps):
        if isinstance(step, Rename):
            steps += _moving_back(change, step, force=force)
            continue
        path = change.now_at(step)
        now = files.hash_of(path)
        if now is None and step.role == "log" and has_moved_on(path):
            raise DoctorError(tr("the session has been moved since run {run:04}; undo that first", run=change.run))
        if now == step.before or step.path in reset:
            continue
        going_back = [session for session in step.enters if session not in still_moved]
        is_as_written = now == step.after and len(going_back) == len(step.enters)
        is_cache_of_a_new_session = step.role == "cache" and step.before is None
        if step.role == "log" or is_as_written or is_cache_of_a_new_session:
            steps.append(_restoring(change, step, now))
        elif going_back:
            steps += _listing_as_before(change, step, going_back)
    return steps


def steps_for_part(shared: Sequence[Change], session_ids: Collection[str]) -> Iterator[tuple[Change, list[Step]]]:
    """Lists these sessions as before, while the run's other sessions still need its shared changes."""
    for change in shared:
        for step in change.files:
            if going_back := [session for session in step.enters if session in session_ids]:
                yield change, _listing_as_before(change, step, going_back)


def steps_after_a_move(home: Path, cwds: Mapping[str, str], *, is_listed_as_before: bool) -> list[Step]:
    """Makes the shared files name the folders that these sessions are in again, whoever has written them since."""
    workspaces = MergingWorkspaces.read(home)
    if not is_listed_as_before:
        workspaces.put_under(dict(cwds))
    writes = workspaces.writes() + caches.shared_files_following(home, lambda session_id, _: cwds.get(session_id))
    return [_with_earlier_bytes(home, write) for write in writes]
