"""`prune`: the only command that deletes for good. It deletes only on evidence, and only if it is told to."""

import math
import time
from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._codec.values import dig
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._results import FileChange
from sessiondoctor._run.options import Options, Request, options_for
from sessiondoctor._run.results import FileResult, make_report
from sessiondoctor._run.writing import start_transaction
from sessiondoctor._store import files
from sessiondoctor._store.documents import load
from sessiondoctor._store.homes import backup_around
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.last_backup import last_backup
from sessiondoctor._store.listing import peek_header
from sessiondoctor._store.prunable import Prunable, kept_caches, logs_kept_by_the_doctor
from sessiondoctor._store.removals import PRUNED_SESSIONS, list_of_pruned
from sessiondoctor._store.transaction import FAILURES, Transaction
from sessiondoctor._verbs import Done
from sessiondoctor._verbs.prune.attachments import digests_cited_in
from sessiondoctor._verbs.prune.plan import HomePlan
from sessiondoctor._verbs.prune.text import Prune, json_members, write_text


class PruneRequest(Request, frozen=True, kw_only=True):
    older_than: timedelta
    yes: bool = False  # without it, the run is a dry one


def _removed_among(items: Iterable[Prunable]) -> list[Path]:
    return [item.path for item in items if item.kind == "removed-session"]


def _whole_files(items: Iterable[Prunable]) -> set[Path]:
    """The files and folders of which nothing is left."""
    return {item.path for item in items if item.rewrite is None}


def _bytes_going(plan: HomePlan, before: float, options: Options) -> int:
    going = plan.logs(before).going
    ids, digests = plan.gone_for_good(going), digests_cited_in(_removed_among(going), options.max_size)
    going += plan.session_data(ids, _whole_files(going))
    going += plan.attachments(digests, ids, _whole_files(going), before)[0].going
    return sum(item.size for item in going)


class _Pruning:
    """Prunes one home, under its lock. Logs go first, since one that stays still cites its attachments."""

    def __init__(self, transaction: Transaction, plan: HomePlan, inventory: Inventory, done: Prune) -> None:
        self._transaction, self._plan, self._inventory, self._done = transaction, plan, inventory, done
        self._gone: list[Prunable] = []

    def _delete(self, item: Prunable) -> bool:
        home = self._plan.home
        try:
            if item.rewrite:
                self._transaction.refresh([item.rewrite])
            else:
                self._transaction.delete_for_good(home, item.path, dict(item.based_on))
        except FAILURES as error:
            self._done.results.append(FileResult(item.path, home, error=error))
            return False
        self._done.results.append(
            FileResult(item.path, home, outcome="deleted", changes=(FileChange(path=str(item.path)),))
        )
        self._gone.append(item)
        return True

    def _is_dsh_stopped(self, waiting: Collection[Prunable]) -> bool:
        """A running dsh would write its caches back, and may be about to cite an attachment. Reports what must wait."""
        try:
            if waiting:
                self._transaction.refuse_a_running_dsh(
                    self._inventory.homes, (each.path for each in self._inventory.folders)
                )
        except FAILURES as error:
            self._done.results += (FileResult(item.path, self._plan.home, error=error) for item in waiting)
            return False
        return True

    def _delete_logs(self, going: list[Prunable]) -> None:
        """A run's record stays while a session that it removed does, or nothing would lead to that session."""
        may_delete_sessions = self._is_dsh_stopped([item for item in going if item.kind == "removed-session"])
        ids = self._plan.gone_for_good(going if may_delete_sessions else [])
        if going and (ids or self._plan.removals.had_pruned):
            self._transaction.note(self._plan.home, PRUNED_SESSIONS, list_of_pruned(ids))
        is_run_needed = False
        for item in going:
            if item.kind == "removed-session":
                is_run_needed |= not (may_delete_sessions and self._delete(item))
            elif item.kind == "backup" and is_run_needed:
                is_run_needed = False
            else:
                self._delete(item)

    def _delete_while_dsh_is_stopped(self, items: list[Prunable]) -> None:
        for item in items if self._is_dsh_stopped(items) else ():
            self._delete(item)

    def run(self, max_size: int) -> None:
        plan, done = self._plan, self._done
        logs = plan.logs(done.cut_off)
        cited = {folder: digests_cited_in([folder], max_size) for folder in _removed_among(logs.going)}
        self._delete_logs(logs.going)
        ids = plan.gone_for_good(self._gone)
        self._delete_while_dsh_is_stopped(list(plan.session_data(ids, _whole_files(self._gone))))
        digests = {digest for folder in _removed_among(self._gone) for digest in cited[folder]}
        attachments, why_they_stay = plan.attachments(digests, ids, _whole_files(self._gone), done.cut_off)
        self._delete_while_dsh_is_stopped(attachments.going)
        done.deleted += self._gone
        done.kept += logs.kept + attachments.kept
        done.why_attachments_stay = done.why_attachments_stay or why_they_stay


def _backups_that_hold(ids: Collection[str], home: Path) -> Iterator[Path]:
    """One that cannot be reached is named too, since it may."""
    backup = last_backup(home)
    for top in map(absolute, (backup.folder, *backup.other_folders) if backup else ()):
        if not backup_around(top):
            yield top
        by_id = Inventory(top).folders_by_id
        yield from (folder.path for session_id in sorted(ids) for folder in by_id.get(session_id, ()))


def _has_a_record_of(ids: Collection[str], shared_cache: Path) -> bool:
    document = load(shared_cache)[0]
    return any(dig(document, "tables", "sessions", session_id) for session_id in ids)


def _places_that_still_hold(ids: Collection[str], inventory: Inventory, deleted: Collection[Path]) -> list[Path]:
    """Where these sessions can be read once they are deleted: backups, forks, and what the doctor keeps."""
    forks = (each.path for each in inventory.folders if each.id in ids or str(each.header.get("parentSession")) in ids)
    logs = (log for log in logs_kept_by_the_doctor(inventory) if peek_header(log).get("id") in ids)
    caches = (path for home in inventory.homes for path in kept_caches(home))
    shared = (path for path in caches if _has_a_record_of(ids, path))
    copies = (path.parent for path in (*logs, *shared) if not any(parent in deleted for parent in path.parents))
    return list(dict.fromkeys([*_backups_that_hold(ids, inventory.home), *forks, *copies]))


def prune(request: PruneRequest) -> Done:
    options = replace(options_for(request), dry_run=request.dry_run or not request.yes)
    home, done = options.home, Prune(time.time() - request.older_than.total_seconds())
    if backup := backup_around(home):
        raise DoctorError(tr("{path} is a folder of `doctor backup`, and nothing in one is ever pruned", path=backup))
    if not files.is_folder(home):
        raise DoctorError(tr("{path} does not exist", path=home))
    transaction = start_transaction("prune", options)
    with transaction.locked(home):
        inventory = Inventory(home, options.max_size)
        for own in filter(files.is_folder, inventory.homes):
            with transaction.locked(own):
                plan = HomePlan(own, inventory, options)
                if plan.logs(math.inf).going != plan.logs(done.cut_off).going:
                    done.bytes_too_recent += _bytes_going(plan, math.inf, options) - _bytes_going(
                        plan, done.cut_off, options
                    )
                _Pruning(transaction, plan, inventory, done).run(options.max_size)
        ids = {item.session or "" for item in done.deleted if item.kind == "removed-session"}
        done.still_held_in = _places_that_still_hold(ids, inventory, _whole_files(done.deleted)) if ids else []
    report = make_report("prune", done.results, options)
    text = partial(write_text, done=done, older_than=request.older_than)
    return Done(report, Invocation.of(options, report), text, json_members(done))
