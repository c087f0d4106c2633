"""Works out what of one home may be deleted, and why the rest stays. It changes nothing."""

from collections.abc import Collection, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._errors import DoctorError, as_doctor_error
from sessiondoctor._run.options import Options
from sessiondoctor._store import files, prunable, records, session_data
from sessiondoctor._store.installations import installations
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.layout import id_of_folder, is_link
from sessiondoctor._store.prunable import Kept, Prunable
from sessiondoctor._store.records import PastRun
from sessiondoctor._store.removals import Removals, set_aside_by
from sessiondoctor._verbs.prune.attachments import cited_among, digests_cited_in, judge_attachments
from sessiondoctor._verbs.prune.generations import judge_generations
from sessiondoctor._verbs.prune.runs import RunJudge


class Verdicts(NamedTuple):
    going: list[Prunable]
    kept: list[Kept]

    @classmethod
    def of(cls, found: Iterator[Prunable | Kept]) -> "Verdicts":
        each = list(found)
        return cls([one for one in each if isinstance(one, Prunable)], [one for one in each if isinstance(one, Kept)])


class HomePlan:
    """Each proof is made once, so that it can be asked about several cut-offs."""

    def __init__(self, home: Path, inventory: Inventory, options: Options) -> None:
        """`home` is that of the inventory, or one of its agents'."""
        self.home, self.removals = home, Removals(home)
        self._inventory, self._options, self._progress = inventory, options, options.progress
        self._runs = [run for run in records.runs(home) if not is_link(run.folder)]

    @cached_property
    def _why_runs_stay(self) -> dict[Path, str | None]:
        @cache
        def cited_by_sessions() -> set[str]:
            return digests_cited_in((folder.path for folder in self._inventory.folders), self._options.max_size)

        def may_be_cited(digest: str) -> bool:
            return bool(self._inventory.out_of_reach) or digest in cited_by_sessions()

        judge = RunJudge(self._inventory, self.removals, self._options.max_size, may_be_cited)
        return {run.folder: judge.why_it_stays(run) for run in self._runs}

    @cached_property
    def _generations(self) -> list[Prunable | Kept]:
        stores = (store for store in self._inventory.stores if store.home == self.home)
        folders = [(store, folder) for store in stores for folder in store.folders.values() if len(folder.logs) > 1]
        total, done = sum(files.size_of(folder.current.path) for _, folder in folders), 0
        installed, found = installations(self.home) if folders else [], list[Prunable | Kept]()
        for store, folder in folders:
            found += judge_generations(store, folder, installed, self._options)
            if self._progress:
                self._progress(done := done + files.size_of(folder.current.path), total)
        return found

    def _removed_by(self, run: PastRun) -> Iterator[Prunable]:
        for step in (step for change in run.changes for step in set_aside_by(change)):
            if prunable.is_set_aside(folder := step.destination, self._inventory):
                yield Prunable("removed-session", folder, files.bytes_under(folder), id_of_folder(step.path.name))

    def _logs(self, before: float) -> Iterator[Prunable | Kept]:
        undoable = set[Path]()  # the folders of sessions whose undo needs their older generations
        for run in reversed(self._runs):
            is_old = prunable.last_written(run.folder) <= before
            if is_old and self._why_runs_stay[run.folder] is None:
                yield from self._removed_by(run)
                yield Prunable("backup", run.folder, files.bytes_under(run.folder))
                continue
            if is_old:
                yield Kept(run.folder, str(self._why_runs_stay[run.folder]))
            standing = (change for change in run.changes if not change.is_undone)
            undoable |= {change.now_at(log).parent for change in standing for log in change.logs}
        for found in self._generations:
            if found.path.parent not in undoable and files.modified_at(found.path) <= before:
                yield found

    def logs(self, before: float) -> Verdicts:
        """Removed sessions, the backups of runs, and old generations. A run follows the sessions that it removed."""
        return Verdicts.of(self._logs(before))

    def gone_for_good(self, going: Collection[Prunable]) -> set[str]:
        """The ids of the pruned sessions of which the home has no other log that dsh or `undo` could show."""
        paths = {item.path for item in going}
        pruned = self.removals.pruned | {item.session or "" for item in going if item.kind == "removed-session"}
        removed_again = {item.session for run in self._runs for item in self._removed_by(run) if item.path not in paths}
        return {each for each in pruned if each not in removed_again and each not in self._inventory.folders_by_id}

    def session_data(self, ids: Collection[str], going: Collection[Path]) -> Iterator[Prunable]:
        """What dsh keeps about these sessions, and their copies in the backups of runs that stay."""
        for key, path in session_data.record_files(self.home):
            if key in ids:
                yield Prunable("session-data", path, files.size_of(path), key)
        for write in session_data.writes_without(self.home, ids):
            yield Prunable(
                "session-data", write.path, max(files.size_of(write.path) - len(write.data), 0), rewrite=write
            )
        for change in (change for run in self._runs if run.folder not in going for change in run.changes):
            is_seen = not any(
                log.path.is_relative_to(root) for log in change.logs for root in self._inventory.unread_roots
            )
            if change.session in ids and change.logs and is_seen:
                yield Prunable("session-data", change.folder, files.bytes_under(change.folder), change.session)

    def _attachments(
        self, digests: set[str], ids: Collection[str], going: Collection[Path], before: float
    ) -> Iterator[Prunable | Kept]:
        spills = list(session_data.spill_folders(self.home, ids))
        present = {digest for digest in digests if prunable.files_of_attachment(self.home, digest)}
        if not (names := present | {folder.name for folder in spills}):
            return
        cited = cited_among(names, self._inventory, self.removals, going, self._options.max_size)
        others = prunable.other_homes_nearby(self._inventory, self._options.home_choice)
        found = list(judge_attachments(self.home, present - cited, others, before))
        yield from found
        copies = [folder for folder in spills if folder.name not in cited]
        copies += session_data.resized_images(self.home) if any(isinstance(each, Prunable) for each in found) else []
        yield from (Prunable("session-data", folder, files.bytes_under(folder)) for folder in copies)

    def attachments(
        self, digests: set[str], ids: Collection[str], going: Collection[Path], before: float
    ) -> tuple[Verdicts, str | None]:
        """Of the sessions with these ids, which cited these digests. With the reason if all must stay."""
        try:
            return Verdicts.of(self._attachments(digests, ids, going, before)), None
        except (OSError, DoctorError) as error:
            return Verdicts([], []), str(as_doctor_error(error))
