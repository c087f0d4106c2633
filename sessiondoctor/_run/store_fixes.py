"""The first half of `fix`: carries out the cures of a store's layout."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sessiondoctor._repair.consent import Consent
from sessiondoctor._repair.loop import treat
from sessiondoctor._repair.outcomes import Applied
from sessiondoctor._repair.stores import StorePatient, after_steps
from sessiondoctor._results import FileChange, SessionResult
from sessiondoctor._rules.fault import StoreEntry
from sessiondoctor._run.options import Options
from sessiondoctor._run.sessions import failed
from sessiondoctor._store.inventory import Store
from sessiondoctor._store.selection import Chosen
from sessiondoctor._store.steps import Rename, Step
from sessiondoctor._store.transaction import FAILURES, Transaction
from sessiondoctor._store.workspaces import Enter, entering


def combined(first: SessionResult, then: SessionResult) -> SessionResult:
    outcome = then.outcome if then.outcome != "unchanged" and not first.error else first.outcome
    cured, changes = first.cured + then.cured, first.changes + then.changes
    return replace(then, outcome=outcome, cured=cured, changes=changes, error=first.error or then.error)


def _commit(transaction: Transaction, home: Path, entry: StoreEntry, steps: Sequence[Step]) -> tuple[FileChange, ...]:
    renames = [step for step in steps if isinstance(step, Rename)]
    folders = [step.path if step.path.is_dir() else step.path.parent for step in renames]
    with transaction.locked(home, to_move=folders):
        if not transaction.dry_run and not all(os.path.lexists(step.path) for step in renames):
            return ()  # another doctor was first
        return transaction.commit(home, entry.session, steps)


def _enter_all(transaction: Transaction, home: Path, entries: list[Enter]) -> tuple[FileChange, ...]:
    """In one change, since each would back the whole list up again."""
    with transaction.locked(home):
        return transaction.commit(home, None if entries[1:] else entries[0].session, entering(home, entries))


def _carried_out(
    transaction: Transaction, home: Path, outcomes: list[Applied]
) -> Iterator[tuple[Applied, SessionResult]]:
    entries = [step for outcome in outcomes for step in outcome.steps if isinstance(step, Enter)]
    stopped: set[Path] = set()
    are_entered = False
    for outcome in outcomes:
        assert outcome.entry is not None
        if outcome.entry.path in stopped:
            continue
        result = SessionResult(file=str(outcome.entry.path), home=str(home))
        repaired = replace(result, outcome="repaired", cured=(outcome.finding,))
        try:
            if not isinstance(outcome.steps[0], Enter):
                changes = _commit(transaction, home, outcome.entry, outcome.steps)
                result = replace(repaired, changes=changes) if changes else result
            else:
                result = repaired if are_entered else replace(repaired, changes=_enter_all(transaction, home, entries))
                are_entered = True
        except FAILURES as error:
            result = failed(result, error)
            stopped.add(outcome.entry.path)
        yield outcome, result


def arrange(chosen: Chosen, options: Options, transaction: Transaction) -> dict[Path, SessionResult]:
    """What was done, by the path under which each entry is found afterwards. `chosen` follows the changes."""
    store, ids = chosen.store, {folder.id for folder in chosen.folders}
    patient = StorePatient(
        store, options.target_format, lambda entry: chosen.includes(entry.path) or entry.session in ids
    )
    results: dict[Path, SessionResult] = {}
    done: list[Step | Enter] = []
    for outcome, result in _carried_out(transaction, store.home, treat(patient, Consent(options.allow)).applied):
        path = Path(result.file)
        done += [] if result.error else outcome.steps
        if result.outcome != "unchanged":
            results[path] = combined(results[path], result) if path in results else result
    if not done:
        return results
    chosen.store = after_steps(store, done)
    if options.dry_run:
        return results
    now_at = {folder.found_at: folder.path for folder in chosen.store.folders.values()}
    chosen.scopes |= {now for was, now in now_at.items() if chosen.includes(was) or was in results}
    chosen.store = Store.read(store.root, store.max_size)
    # What has left the store keeps a key of its own, since another folder may have taken its place.
    return {now_at.get(path, path if result.error else path / "gone"): result for path, result in results.items()}
