"""A run's backup may go if the sessions that it copied have lost nothing that it holds."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from sessiondoctor._codec.whole_frames import size_of_start
from sessiondoctor._conversation.comparing import ALL_BUT_WHAT_WAS_SAID, Kind, missing_from
from sessiondoctor._errors import EXTERNAL
from sessiondoctor._language import tr
from sessiondoctor._paths import plain
from sessiondoctor._store import files
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.layout import BRANCH_MARK, id_of_folder
from sessiondoctor._store.listing import Folder, log_files_in, peek_header
from sessiondoctor._store.prunable import logs_under
from sessiondoctor._store.reading import read_whole, readable_lines
from sessiondoctor._store.records import Change, PastRun, Wrote
from sessiondoctor._store.removals import Removals, set_aside_by


class RunJudge:
    """Give it the runs of one home, the newest first."""

    def __init__(
        self, inventory: Inventory, removals: Removals, max_size: int, may_be_cited: Callable[[str], bool]
    ) -> None:
        self._inventory, self._removals, self._max_size, self._may_be_cited = (
            inventory,
            removals,
            max_size,
            may_be_cited,
        )
        self._later_originals: dict[str, list[Path]] = defaultdict(list)  # of each session, from which nothing is lost

    def _is_sound(self, folder: Folder) -> bool:
        return bool(folder.header and read_whole(folder.current.path, self._max_size))

    def _went_on_from(self, step: Wrote, change: Change, session_id: str, folders: list[Folder]) -> bool:
        """Whether the session still has the very bytes that the run, or its undo, left. Then it has lost none since."""
        left = step.before if change.is_undone else step.after
        if left is None or (change.is_undone and not all(map(self._is_sound, folders))):
            return False
        logs = [*(log.path for folder in folders for log in folder.logs), *self._later_originals[session_id]]
        return any(size_of_start(files.slices(log), left) is not None for log in logs)

    def _has_lost_from(self, copy: Path, session_id: str, folders: list[Folder]) -> bool:
        """Any difference counts for a damaged log. A sound one may differ by a repair."""
        is_sound = all(map(self._is_sound, folders))
        if not is_sound and not all(folder.header for folder in folders):
            return True
        by_id = self._inventory.folders_by_id
        branches = [folder for name in by_id if name.startswith(session_id + BRANCH_MARK) for folder in by_id[name]]
        logs = (log for folder in (*folders, *branches) for log in log_files_in(folder.path))
        accepted = ALL_BUT_WHAT_WAS_SAID - {Kind.QUEUED_PROMPT} if is_sound else ()
        kept = (readable_lines(log, self._max_size) for log in logs)
        return bool(missing_from(kept, readable_lines(copy, self._max_size), accepting=accepted))

    def _why_needed(self, copy: Path, change: Change) -> str | None:
        session_id = peek_header(copy).get("id") or change.session or ""
        steps = [log for log in change.logs if id_of_folder(log.path.parent.name) == session_id]
        if not (folders := self._inventory.folders_by_id.get(session_id)):
            was_taken_back = change.is_undone and all(step.before is None for step in steps)
            if was_taken_back or self._removals.has(session_id):
                return None
            return tr("it holds the only copy of the session {session}", session=session_id)
        is_intact = any(self._went_on_from(step, change, session_id, folders) for step in steps)
        if not is_intact and self._has_lost_from(copy, session_id, folders):
            return tr("it holds something that the session {session} has lost", session=session_id)
        self._later_originals[session_id].append(copy)
        return None

    def _damaged_twins(self, change: Change) -> Iterator[Path]:
        """The logs of removed sessions, where the home has a damaged session of the same id."""
        for step in set_aside_by(change):
            twins = self._inventory.folders_by_id.get(id_of_folder(step.path.name), [])
            yield from logs_under(step.destination) if not all(map(self._is_sound, twins)) else ()

    def _reasons(self, change: Change) -> Iterator[str | None]:
        for root in self._inventory.unread_roots:
            if any(step.path.is_relative_to(root) for step in change.steps):
                yield tr("it changed the store {root}, which is out of reach", root=plain(root))
        for step in change.attachments if change.is_undone else ():
            if files.hash_of(step.path) != step.after and self._may_be_cited(step.after):
                yield tr("it holds an attachment that the home has lost")
        for copy in *logs_under(change.folder), *self._damaged_twins(change):
            yield self._why_needed(copy, change)

    def why_it_stays(self, run: PastRun) -> str | None:
        if run.unreadable:
            return run.unreadable[0].reason
        with suppress(*EXTERNAL):
            reasons = [reason for change in reversed(run.changes) for reason in self._reasons(change)]
            return next(filter(None, reasons), None)
        return tr("it cannot be compared with the sessions that it changed")
