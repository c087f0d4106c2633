"""The one way to change the logs of a home: `rewrite`, `create` and `relocate`. Only `undo` goes around it.

Their bytes come from `new_logs.py`. This module adds what dsh keeps beside a log, its caches and its sidebar, and
commits it all through the transaction.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._errors import ChangedMeanwhile, DoctorError
from sessiondoctor._formats.directories import FolderMove
from sessiondoctor._language import tr, tr_later
from sessiondoctor._limits import MIB
from sessiondoctor._results import FileChange, PartlyDone, SessionResult, failed
from sessiondoctor._run.examining import Planner
from sessiondoctor._run.new_logs import plan_path_changes
from sessiondoctor._run.options import Options
from sessiondoctor._run.planning import plan_logs
from sessiondoctor._run.results import FileResult, Result, SharedReceipts
from sessiondoctor._run.survey import hides_the_session
from sessiondoctor._store import caches, files
from sessiondoctor._store.layout import id_of_folder
from sessiondoctor._store.listing import Store, generations
from sessiondoctor._store.plan import NewSession, Plan
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Rename, Step, Write
from sessiondoctor._store.stored_log import StoredLog
from sessiondoctor._store.transaction import FAILURES, Transaction
from sessiondoctor._store.workspaces import Enter, entering
from sessiondoctor._words import sentences

_BATCH_BYTES = 64 * MIB
_NO_CACHE = tr_later(
    "Warning: this store is in no dsh home, so the doctor cannot reset its cache. If dsh uses it, delete the "
    "session's file in storages/session_projcache/sessions of dsh's home, or dsh may apply events twice."
)


def start_transaction(command: str, options: Options, **settings: bool) -> Transaction:
    return Transaction(
        command,
        options.home_choice.known,
        options.journals,
        dry_run=options.dry_run,
        even_if_running=options.even_if_running,
        **settings,
    )


def sidebar_entries(results: Iterable[SessionResult], beside: str | None = None) -> list[Enter]:
    return [
        Enter(each.id, each.workspace, beside) for each in results if each.id and each.workspace and not each.subagent
    ]


def _steps_for(new: NewSession) -> list[Step]:
    """Its cache comes before its log. A run that was stopped may have written the log already."""
    into, write, result = new.into, new.write, new.result
    if new.why_not_written:
        raise DoctorError(tr("nothing was written: {why}", why=new.why_not_written))
    if new.replaced:
        if generations(new.replaced.path.parent)[-1].path != new.replaced.path:
            raise ChangedMeanwhile
        return [*caches.resets(into.home, new.header["id"], new.inherited), write]
    steps: list[Step] = []
    if into.in_a_home:
        steps += caches.cache_for_new_session(into.home, new.header, new.inherited, result.title, result.last_activity)
    steps += [write] if files.hash_of(write.path) != files.sha256(write.data) else []
    return [*steps, *new.older_generations]


def _sidebar_entries_of(stored: StoredLog, plan: Plan) -> list[Enter]:
    listed = [new.result for new in plan.new_sessions]
    listed += [plan.result] if any(map(hides_the_session, plan.result.cured)) else []
    return sidebar_entries(listed, beside=id_of_folder(stored.folder.name))


def _needs_shared_files(source: Source, plan: Plan) -> bool:
    if not (plan.steps and source.stored and source.stored.in_a_home):
        return False
    has_a_record = plan.inherited is not None and caches.has_shared_cache(source.stored.home)
    return has_a_record or bool(_sidebar_entries_of(source.stored, plan))


def _steps_on_shared_files(home: Path, plans: Sequence[tuple[StoredLog, Plan]]) -> list[Write]:
    """The sidebar's list, and the one cache of dsh 0.1.1."""
    entries = [entry for stored, plan in plans for entry in _sidebar_entries_of(stored, plan)]
    rewritten = {plan.result.id: plan.inherited for _, plan in plans if plan.result.id and plan.inherited is not None}
    return (entering(home, entries) if entries else []) + caches.shared_cache_reset(home, rewritten)


def _is_in_place(step: Step) -> bool:
    """Another session may have had the same attachment restored."""
    return isinstance(step, Write) and step.role == "attachment" and files.hash_of(step.path) == files.sha256(step.data)


def _steps_of_plan(stored: StoredLog, plan: Plan, *, has_shared_files: bool) -> list[Step]:
    """The new sessions come before the log that loses their rows.

    So does the cache: reset beside the old log it does no harm, but stale beside the new one it does.
    """
    steps = [step for new in plan.new_sessions for step in _steps_for(new)]
    if stored.in_a_home and plan.result.id and plan.inherited is not None:
        title = plan.result.title if plan.unedited else None
        steps += caches.record_reset(stored.home, plan.result.id, plan.inherited, title=title)
    if stored.in_a_home and plan.converted and not plan.result.subagent:
        steps += caches.cache_for_migrated_session(
            stored.home, *plan.converted, plan.result.title, plan.result.last_activity
        )
    if stored.in_a_home and not has_shared_files:
        steps += _steps_on_shared_files(stored.home, [(stored, plan)])
    return steps + [step for step in plan.steps if not _is_in_place(step)]


def _as_it_is_now(source: Source, stored: StoredLog) -> Source:
    """The session's newest log now. dsh may have upgraded it since it was listed."""
    if stored.is_stray or stored.generation.path != source.path:
        return source
    alike = [log for log in generations(stored.folder) if log.compressed == stored.generation.compressed]
    return source._replace(path=alike[-1].path, stored=stored._replace(generation=alike[-1])) if alike else source


def _batches(plans: Iterable[tuple[Source, Plan]]) -> Iterator[list[tuple[Source, Plan]]]:
    """Plans that need the files which all sessions share are gathered, so that those are written seldom."""
    batch: list[tuple[Source, Plan]] = []
    size = 0
    for source, plan in plans:
        batch.append((source, plan))
        size += sum(len(step.data) for step in plan.steps if isinstance(step, Write))
        if size >= _BATCH_BYTES or not _needs_shared_files(*batch[0]):
            yield batch
            batch, size = [], 0
    yield batch


class Writer:
    """All the writes of one command. In a dry run it takes the same locks, and only returns the receipts."""

    def __init__(self, command: str, options: Options, **settings: bool) -> None:
        """`settings` are those of `Transaction`."""
        self.options, self.transaction = options, start_transaction(command, options, **settings)
        self._may_plan_for_any_log = options.dry_run and settings.get("in_zip_files", False)

    def rewrite(self, sources: Sequence[Source], planner: Planner) -> Iterator[tuple[Source, list[SessionResult]]]:
        """Plans each log and writes its plan. Yields its result, then one for each session that was split off it."""
        for batch in _batches(plan_logs(sources, planner, self.options)):
            receipts, served = self._write_for_batch(batch)
            for source, plan in batch:
                result, *branches = self._write_plan(source, plan, planner, has_shared_files=source.path in served)
                yield source, [replace(result, changes=receipts.get(source.path, ()) + result.changes), *branches]

    def create(self, new: NewSession, *, beside: str | None = None, in_the_sidebar: bool = True) -> SessionResult:
        """Writes a session from `plan_new_session`, and lists it in the sidebar `beside` the session with that id."""
        home, replaced = new.into.home, new.replaced
        try:
            with self.transaction.locked(home, [replaced.path.parent] if replaced else []):
                steps = _steps_for(new)
                if in_the_sidebar and new.into.in_a_home:
                    steps += entering(home, sidebar_entries([new.result], beside))
                based_on = {replaced.path: replaced.sha256} if replaced else {}
                return replace(new.result, changes=self.transaction.commit(home, new.result.id, steps, based_on))
        except FAILURES as error:
            return failed(replace(new.result, cancelled_prompts=()), error)

    def relocate(
        self, store: Store, session_id: str | None, renames: Sequence[Rename], folder_move: FolderMove | None = None
    ) -> tuple[FileChange, ...]:
        """Renames folders and files, as one change. Raises one of FAILURES.

        With a `folder_move`, each is a session's folder, whose logs and cache also get the project's new path.
        """
        steps: list[Step] = [rename for rename in renames if rename.path != rename.destination]
        with self.transaction.locked(store.home, [rename.path for rename in renames if folder_move]):
            for old, new in renames if folder_move else ():
                assert folder_move is not None
                folder = store.folders[old]
                steps += plan_path_changes(store, old, new, folder_move)
                cwd = folder_move.applied_to(folder.header.get("cwd")) or folder.header.get("cwd")
                steps += caches.record_reset(store.home, folder.id, cwd=cwd) if store.is_in_a_home else []
            return self.transaction.commit(store.home, session_id, steps)

    def write_other_files(
        self, home: Path, writes_for: Callable[[], Sequence[Write]], session_id: str | None = None
    ) -> tuple[FileChange, ...]:
        """Writes attachments or dsh's lists, but no log. They are worked out under the lock. Raises one of FAILURES."""
        with self.transaction.locked(home):
            writes = writes_for()
            if any(write.role == "log" for write in writes):
                raise ValueError("a log is written by rewrite, create or relocate")
            return self.transaction.commit(home, session_id, writes)

    def write_shared_files(self, home: Path, writes_for: Callable[[], Sequence[Write]]) -> Result:
        """The same for the files that all sessions share, with a result that tells of a failure."""
        try:
            return SharedReceipts(home, self.write_other_files(home, writes_for))
        except FAILURES as error:
            return FileResult(home / "storages", home, error=error)

    def _is_free(self, stored: StoredLog) -> bool:
        with suppress(*FAILURES), self.transaction.locked(stored.home, to_move=[stored.folder]):
            return True
        return False

    def _write_for_batch(
        self, batch: list[tuple[Source, Plan]]
    ) -> tuple[dict[Path, tuple[FileChange, ...]], set[Path]]:
        """Writes the shared files once. Returns their receipts, by the first log of each home, and the logs served."""
        by_home: dict[Path, dict[Path, tuple[StoredLog, Plan]]] = defaultdict(dict)
        for source, plan in batch:
            if source.stored and _needs_shared_files(source, plan) and self._is_free(source.stored):
                by_home[source.stored.home][source.path] = source.stored, plan
        receipts, served = {}, set[Path]()
        for home, plans in by_home.items():
            if len(plans) == 1:
                continue
            first = next(iter(plans))
            try:
                receipts[first] = self.write_other_files(home, partial(_steps_on_shared_files, home, [*plans.values()]))
                served.update(plans)
            except PartlyDone as stopped:
                receipts[first] = stopped.done
            except FAILURES:
                pass  # each log meets the failure again, and reports it
        return receipts, served

    def _reset_distant_cache(self, stored: StoredLog, plan: Plan) -> SessionResult:
        """A store that is in no home may still have its cache in the command's. If not, the result gets a warning."""
        result, home = plan.result, self.options.home
        if stored.in_a_home or result.id is None or plan.inherited is None:
            return result
        if caches.is_cached_without_its_log(home, result.id):
            self.transaction.refresh(caches.resets(home, result.id, plan.inherited))
            return result
        last = [replace(cure, advice=sentences(cure.advice, tr(_NO_CACHE))) for cure in result.cured[-1:]]
        return replace(result, cured=(*result.cured[:-1], *last))

    def _write_plan(
        self, source: Source, plan: Plan, planner: Planner, *, has_shared_files: bool
    ) -> list[SessionResult]:
        """The plan was made without the lock. If the log has changed since, it is planned again under the lock."""
        stored = source.stored
        if not plan.steps or (stored is None and self._may_plan_for_any_log):
            return [plan.result]
        try:
            if stored is None:
                raise DoctorError(tr("{path} is in no dsh home, so it stays as it is", path=source.origin))
            is_in_its_folder = source.path.parent != stored.folder.parent
            with self.transaction.locked(stored.home, [source.path.parent] if is_in_its_folder else []):
                current = _as_it_is_now(source, stored)
                if current != source or files.hash_of(source.path) != plan.source_hash:
                    _, plan = next(plan_logs([current], planner, replace(self.options, progress=None)))
                    has_shared_files = False
                result = self._reset_distant_cache(stored, plan)
                steps = _steps_of_plan(stored, plan, has_shared_files=has_shared_files)
                based_on = {current.path: plan.source_hash} if plan.source_hash else {}
                changes = self.transaction.commit(stored.home, result.id, steps, based_on)
        except FAILURES as error:
            found = plan.unedited or replace(plan.result, findings=plan.result.cured + plan.result.findings, cured=())
            return [failed(replace(found, format=stored.generation.version) if stored else found, error)]
        return [replace(result, changes=changes), *(new.result for new in plan.new_sessions)]
