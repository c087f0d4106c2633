"""`undo`: takes a run's changes back, last first, after proving that nothing would be lost with them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from sessiondoctor._conversation.messages import title_in
from sessiondoctor._errors import DoctorError, as_doctor_error
from sessiondoctor._language import tr
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._paths import absolute, plain
from sessiondoctor._repair.outcomes import findings_at
from sessiondoctor._results import FileChange, Report, SessionResult
from sessiondoctor._rules.rule import Stage
from sessiondoctor._rules.views.reversal import Reversal
from sessiondoctor._run.sessions import failed
from sessiondoctor._run.survey import report
from sessiondoctor._store import caches, files, records
from sessiondoctor._store.inventory import Store, peek_header
from sessiondoctor._store.journal import backups
from sessiondoctor._store.layout import default_home
from sessiondoctor._store.reading import readable_lines
from sessiondoctor._store.records import Change, PastRun, Unreadable
from sessiondoctor._store.selection import Chosen, PathOrId, resolve
from sessiondoctor._store.steps import Remove, Rename, Step
from sessiondoctor._store.transaction import FAILURES, Transaction
from sessiondoctor._store.undoing import attachments_used_since, steps_back


class _Scope(Struct, frozen=True, dict=True):
    home: Path
    chosen: Chosen | None  # None for the whole home

    @cached_property
    def _parents(self) -> dict[str, str]:
        root = self.home / "sessions"
        if self.chosen is None and not root.is_dir():
            return {}
        store = self.chosen.store if self.chosen else Store.read(root, DECODED_BYTES)
        return {child.id: parent for parent, children in store.subagents.items() for child in children}

    def family_of(self, session_id: str) -> str:
        """A family is a session with all its subagents, and is named after the session."""
        seen = {session_id}
        while (parent := self._parents.get(session_id)) and parent not in seen:
            seen.add(session_id := parent)
        return session_id

    def changes_in(self, run: PastRun) -> list[Change]:
        if (chosen := self.chosen) is None:
            return run.changes
        families = {self.family_of(folder.id) for folder in chosen.folders}
        return [
            change
            for change in run.changes
            if (change.session and self.family_of(change.session) in families)
            or any(chosen.includes(step.path.parent) for step in change.steps)
        ]


def _scopes(paths: Iterable[PathOrId]) -> list[_Scope]:
    """A home counts even if the last run left no log in it."""
    scopes, rest = [], []
    for named in list(paths) or [default_home() / "sessions"]:
        path = absolute(named)
        home = path.parent if path.name == "sessions" else path
        if os.fspath(named) and backups(home).is_dir():
            scopes.append(_Scope(home, None))
        else:
            rest.append(named)
    if rest:
        selection = resolve(rest, DECODED_BYTES)
        if selection.loose or selection.unreadable:
            raise DoctorError(tr("undo works on a dsh home; a log outside one is never changed"))
        scopes += (_Scope(c.store.home, None if c.store.root in c.scopes else c) for c in selection.stores.values())
    return list({scope.home: scope for scope in reversed(scopes)}.values())[::-1]


def _described(change: Change) -> SessionResult:
    main = change.main_steps[-1]
    result = SessionResult(file=str(main.path), home=str(change.home), id=change.session)
    with suppress(OSError, DoctorError):
        result = replace(result, title=caches.cached_title(change.home, change.session) if change.session else None)
        if change.logs:
            log = change.now_at(change.logs[-1])
            header = peek_header(log)
            result = replace(result, workspace=header.get("cwd"), subagent=header.get("origin") == "subagent")
            result = replace(result, title=result.title or title_in(readable_lines(log, DECODED_BYTES)))
    return result


def _take_back(transaction: Transaction, reversal: Reversal, *, force: bool) -> tuple[FileChange, ...]:
    """An upgrade that dsh wrote on opening the chat goes first, or dsh would go on using it."""
    upgrades = [upgrade.path for log in reversal.logs for upgrade in log.upgrades]
    steps: list[Step] = [Remove(path, files.sha256(files.read(path))) for path in upgrades]
    steps += steps_back(reversal.change, force=force)
    copies = [
        log.path
        for log in reversal.logs
        if log.path.exists() and (not log.is_intact or (force and not log.step.before))
    ]
    return transaction.take_back(reversal.change, steps, keeping=[*upgrades, *copies])


def _undo_family(
    transaction: Transaction, changes: list[Change], later: set[Path], *, force: bool
) -> list[SessionResult]:
    """All go back or none, since a parent's log describes its subagents'."""
    results = list(map(_described, changes))
    folders = [change.now_at(log).parent for change in changes for log in change.logs]
    moved_folders = [change.now_at(step) for change in changes for step in change.steps if isinstance(step, Rename)]
    done = 0
    try:
        with transaction.locked(changes[0].home, folders, to_move=moved_folders):
            reversals = [Reversal(change, later) for change in changes]
            obstacles = [() if force else findings_at(Stage.UNDO, reversal) for reversal in reversals]
            if any(obstacles):
                return [replace(result, findings=found) for result, found in zip(results, obstacles, strict=True)]
            for change in changes[1:]:
                steps_back(change, force=force)  # whatever would stop a later one must stop the first
            for reversal in reversals:
                receipts = _take_back(transaction, reversal, force=force)
                results[done] = replace(results[done], outcome="restored", changes=receipts)
                done += 1
    except FAILURES as error:
        results[done:] = [failed(results[done], error)] if done < len(results) else []
    return results


def _undo_shared(
    transaction: Transaction, changes: list[Change], gone: set[Path], results: list[SessionResult]
) -> list[SessionResult]:
    """Only once no session of the run needs these files. Their receipts go with the last session's."""
    *others, last = results or [replace(_described(changes[0]), outcome="restored")]
    try:
        with transaction.locked(changes[0].home):
            needed = attachments_used_since(changes, gone)
            for change in changes:
                receipts = transaction.take_back(change, steps_back(change, force=False, needed=needed), keeping=())
                last = replace(last, changes=last.changes + receipts)
    except FAILURES as error:
        return [*others, failed(last, error)]
    return [*others, last]


def _undo_in(scope: _Scope, transaction: Transaction, wanted_run: int | None, *, force: bool) -> list[SessionResult]:
    """A record that cannot be read is reported, and passed over."""
    unreadable: list[Unreadable] = []
    later: set[Path] = set()
    changes: list[Change] = []
    for run in records.runs(scope.home):
        if wanted_run in (None, run.number):
            unreadable += run.unreadable
            changes = [change for change in scope.changes_in(run) if change.stands()]
            if changes or wanted_run is not None:
                break
        later.update(log.path for change in run.changes if change.stands() for log in change.logs)
    else:
        if wanted_run is not None:
            raise DoctorError(
                tr(
                    "there is no run {run:04} in {home}; `doctor undo --list` shows the runs",
                    run=wanted_run,
                    home=scope.home,
                )
            )
    if unreadable and not changes:
        raise DoctorError(unreadable[0].reason)
    families: dict[object, list[Change]] = defaultdict(list)
    for change in reversed([change for change in changes if not change.is_shared]):
        families[scope.family_of(change.session) if change.session else change.folder].append(change)
    results = [
        failed(SessionResult(file=str(path), home=str(scope.home)), DoctorError(why)) for path, why in unreadable
    ]
    for family in families.values():
        results += _undo_family(transaction, family, later, force=force)
    shared = [change for change in reversed(changes) if change.is_shared]
    if shared and all(result.outcome == "restored" for result in results):
        gone = {log.path for change in changes for log in change.logs}
        results = _undo_shared(transaction, shared, gone, results)
    return results


def undo(paths: Iterable[PathOrId], run: int | None, *, force: bool, dry_run: bool = False) -> Report:
    transaction = Transaction("undo", dry_run=dry_run)
    try:
        results = [result for scope in _scopes(paths) for result in _undo_in(scope, transaction, run, force=force)]
    except OSError as error:
        raise as_doctor_error(error) from None
    return report("undo", results, dry_run=dry_run)


class RunSummary(Struct, frozen=True):
    home: str
    run: int
    command: str
    time: str
    changes: int
    standing: int
    unreadable: int
    folder: str


def history(paths: Iterable[PathOrId]) -> list[RunSummary]:
    """The oldest first."""
    summaries = []
    for scope in _scopes(paths):
        for run in reversed(list(records.runs(scope.home))):
            changes = scope.changes_in(run)
            if changes or run.unreadable:
                summary = RunSummary(
                    home=plain(scope.home),
                    run=run.number,
                    command=changes[0].command if changes else "",
                    time=changes[0].time if changes else "",
                    changes=len(changes),
                    standing=len([change for change in changes if change.stands()]),
                    unreadable=len(run.unreadable),
                    folder=plain(run.folder),
                )
                summaries.append(summary)
    return summaries
