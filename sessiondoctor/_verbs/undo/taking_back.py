"""Takes the changes of one run back: family by family, and then the files that its sessions share."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sessiondoctor._conversation.messages import title_in
from sessiondoctor._errors import DoctorError
from sessiondoctor._limits import DECODED_BYTES
from sessiondoctor._results import FileChange, Finding, SessionOutcome, SessionResult, failed
from sessiondoctor._run.results import FileResult, Result, SharedReceipts
from sessiondoctor._store import caches, files, records
from sessiondoctor._store.layout import id_of_folder
from sessiondoctor._store.listing import log_files_in, peek_header
from sessiondoctor._store.reading import readable_lines
from sessiondoctor._store.records import Change, PastRun
from sessiondoctor._store.steps import Remove, Rename, Step
from sessiondoctor._store.transaction import FAILURES, Transaction
from sessiondoctor._store.undoing import steps_after_a_move, steps_back, steps_for_part
from sessiondoctor._verbs.undo.objections import objections_to
from sessiondoctor._verbs.undo.reversal import Reversal


class _Ending(NamedTuple):
    outcome: SessionOutcome = "unchanged"
    findings: tuple[Finding, ...] = ()
    changes: tuple[FileChange, ...] = ()
    error: Exception | None = None


def _log_of(change: Change) -> Path | None:
    """The last one that the change wrote, or else one in the folder that it moved."""
    if change.logs:
        step = change.logs[-1]
        return change.now_at(step) if files.exists(change.now_at(step)) else step.backup or step.path
    return next(iter(log_files_in(change.now_at(change.main_steps[-1]))), None)


def _describe(change: Change, session_id: str) -> SessionResult:
    result = SessionResult(file=str(change.main_steps[-1].path), home=str(change.home), id=session_id)
    with suppress(OSError, DoctorError):
        result = replace(result, title=caches.cached_title(change.home, session_id))
        if log := _log_of(change):
            header = peek_header(log)
            result = replace(result, workspace=header.get("cwd"), subagent=header.get("origin") == "subagent")
            result = replace(result, title=result.title or title_in(readable_lines(log, DECODED_BYTES)))
    return result


def _reporter(change: Change) -> Callable[[_Ending], Result]:
    """Returns a function that makes the change's result. The title is read now, since the undo may remove the log."""
    session = _describe(change, change.session) if change.session else None

    def result(ending: _Ending) -> Result:
        if session is None:
            return FileResult(change.main_steps[-1].path, change.home, **ending._asdict())
        ended = replace(session, outcome=ending.outcome, findings=ending.findings, changes=ending.changes)
        return failed(ended, ending.error) if ending.error else ended

    return result


def _has_a_problem(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "problem" for finding in findings)


def _ids_in(changes: Iterable[Change]) -> set[str]:
    """With those of the sessions that were split off."""
    ids = (
        name
        for change in changes
        for name in (change.session, *(id_of_folder(log.path.parent.name) for log in change.logs))
    )
    return set(filter(None, ids))


def _changes_the_list(changes: Iterable[Change]) -> bool:
    return any(step.role == "workspaces" for change in changes for step in change.files)


class TakingBack:
    def __init__(self, transaction: Transaction, run: PastRun, later: Collection[Path], *, force: bool) -> None:
        """`later` are the logs that later runs have written."""
        self._transaction, self._run, self._later, self._force = transaction, run, later, force
        self._home = run.changes[0].home
        self._is_a_move = run.changes[0].command == "move"
        self._hash_of_source = cache(files.hash_of)
        self._restored: list[Change] = []

    def _findings(self, reversal: Reversal) -> tuple[Finding, ...]:
        return () if self._force else objections_to(reversal)

    def _steps(self, reversal: Reversal) -> list[Step]:
        """The steps that reverse a change. An upgrade that dsh wrote on opening goes first, or dsh would go on using
        it.
        """
        upgrades = (upgrade.path for log in reversal.logs for upgrade in log.upgrades)
        removals = [Remove(path, files.sha256(files.slices(path))) for path in upgrades]
        return [*removals, *steps_back(reversal.change, force=self._force)]

    def _family(self, changes: Sequence[Change]) -> list[Result]:
        """Takes back the changes of a session and its subagents: all or none, since its log describes theirs."""
        reporters = list(map(_reporter, changes))
        folders = [change.now_at(log).parent for change in changes for log in change.logs]
        moved = [change.now_at(step) for change in changes for step in change.steps if isinstance(step, Rename)]
        endings: list[_Ending] = []
        try:
            with self._transaction.locked(self._home, folders, to_move=moved):
                reversals = [Reversal(change, self._later, self._hash_of_source) for change in changes]
                findings = list(map(self._findings, reversals))
                if any(map(_has_a_problem, findings)):
                    return [result(_Ending(findings=found)) for result, found in zip(reporters, findings, strict=True)]
                for change in changes[1:]:
                    steps_back(change, force=self._force)  # whatever would stop a later one must stop the first
                for reversal, notes in zip(reversals, findings, strict=True):
                    receipts = self._transaction.take_back(reversal.change, self._steps(reversal))
                    endings.append(_Ending("restored", notes, receipts))
                    self._restored.append(reversal.change)
        except FAILURES as error:
            endings.append(_Ending(error=error))
        return [result(ending) for result, ending in zip(reporters, endings, strict=False)]

    def _still_moved(self) -> set[str]:
        """The ids of sessions that an earlier, stopped `move` has moved, and that this run only listed."""
        earlier = (run for run in records.runs(self._home) if run.number < self._run.number)
        changes = (change for run in earlier if not _changes_the_list(run.changes) for change in run.changes)
        moved = _ids_in(change for change in changes if change.command == "move" and change.stands())
        return moved - _ids_in(self._run.changes)

    def _shared_wholly(self, shared: Sequence[Change], receipts: list[FileChange]) -> list[Result]:
        """Returns the results for the attachments that stay, as only copies."""
        refused = []
        still_moved = self._still_moved() if self._is_a_move else set()
        for change in shared:
            findings = self._findings(Reversal(change, self._later, self._hash_of_source))
            if _has_a_problem(findings):
                refused.append(_reporter(change)(_Ending(findings=findings)))
            else:
                steps = steps_back(change, force=False, still_moved=still_moved)
                receipts += self._transaction.take_back(change, steps)
        return refused

    def _follow_the_move(self, receipts: list[FileChange]) -> None:
        originals = ((change.session, change.logs[-1].backup) for change in self._restored if change.logs)
        headers = {session: peek_header(backup) for session, backup in originals if session and backup}
        cwds = {session: header["cwd"] for session, header in headers.items() if "cwd" in header}
        if cwds:
            steps = steps_after_a_move(self._home, cwds, is_listed_as_before=_changes_the_list(self._run.changes))
            receipts += self._transaction.take_back(self._restored[-1], steps, wholly=False)

    def _shared(self, shared: Sequence[Change]) -> list[Result]:
        """Restores the shared files wholly if no session of the run needs them, and else only the undone sessions'
        entries.
        """
        restored = {change.folder for change in self._restored}
        others = (change for change in self._run.changes if not change.is_shared and change.folder not in restored)
        receipts: list[FileChange] = []
        results: list[Result] = []
        try:
            with self._transaction.locked(self._home):
                if any(change.stands() for change in others):
                    for change, steps in steps_for_part(shared, _ids_in(self._restored)):
                        receipts += self._transaction.take_back(change, steps, wholly=False)
                else:
                    results += self._shared_wholly(shared, receipts)
                if self._is_a_move:
                    self._follow_the_move(receipts)
        except FAILURES as error:
            results.append(FileResult(self._home / "storages", self._home, error=error))
        if self._restored or not shared or (results and not receipts):
            return [SharedReceipts(self._home, tuple(receipts)), *results]
        return [_reporter(shared[0])(_Ending("restored", changes=tuple(receipts))), *results]

    def take_back(
        self, own: Sequence[Change], shared: Sequence[Change], family_of: Callable[[str], str]
    ) -> list[Result]:
        """Last first. `own` are the changes of single sessions and files."""
        families: dict[object, list[Change]] = defaultdict(list)
        for change in reversed(own):
            families[family_of(change.session) if change.session else change.folder].append(change)
        results = [result for family in families.values() for result in self._family(family)]
        return results + self._shared(shared[::-1]) if self._restored or not own else results
