"""The first half of `fix`: carries out the cures of a store's layout."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sessiondoctor._commands.options import Options
from sessiondoctor._commands.sessions import failed
from sessiondoctor._repair.consent import Consent
from sessiondoctor._repair.loop import treat
from sessiondoctor._repair.stores import StorePatient
from sessiondoctor._results import FileChange, SessionResult
from sessiondoctor._rules.fault import Entry
from sessiondoctor._store.inventory import Store
from sessiondoctor._store.sidecars import Enter, Workspaces
from sessiondoctor._store.steps import Rename, Step
from sessiondoctor._store.targets import Chosen
from sessiondoctor._store.transaction import FAILURES, Transaction


def combined(first: SessionResult, then: SessionResult) -> SessionResult:
    outcome = then.outcome if then.outcome != "unchanged" and not first.error else first.outcome
    cured, changes = first.cured + then.cured, first.changes + then.changes
    return replace(then, outcome=outcome, cured=cured, changes=changes, error=first.error or then.error)


def _commit(
    transaction: Transaction, home: Path, entry: Entry, planned: Sequence[Rename | Enter]
) -> tuple[FileChange, ...]:
    renames = [step for step in planned if isinstance(step, Rename)]
    folders = [step.path if step.path.is_dir() else step.path.parent for step in renames]
    with transaction.locked(home, to_move=folders):
        if not transaction.dry_run and not all(os.path.lexists(step.path) for step in renames):
            return ()  # another doctor was first
        steps: list[Step] = [*renames]
        for step in planned:
            if isinstance(step, Enter):
                steps += Workspaces(home).entering([step.session], step.cwd)
        return transaction.commit(home, entry.session, steps)


def arrange(chosen: Chosen, options: Options, transaction: Transaction) -> dict[Path, SessionResult]:
    """What was done, by the path under which each entry is found afterwards. `chosen` follows the changes."""
    store, ids = chosen.store, {folder.id for folder in chosen.folders}
    patient = StorePatient(store, options.target, lambda entry: chosen.includes(entry.path) or entry.session in ids)
    results: dict[Path, SessionResult] = {}
    done: list[Rename | Enter] = []
    for outcome in treat(patient, Consent(options.allow)).applied:
        assert outcome.entry is not None
        path = outcome.entry.path
        result = SessionResult(file=str(path), home=str(store.home))
        if path in results and results[path].error:
            continue
        try:
            if changes := _commit(transaction, store.home, outcome.entry, outcome.steps):
                result = replace(result, outcome="repaired", cured=(outcome.finding,), changes=changes)
            done += outcome.steps
        except FAILURES as error:
            result = failed(result, error)
        if result.outcome != "unchanged":
            results[path] = combined(results[path], result) if path in results else result
    if not done:
        return results
    chosen.store = store.after(step for step in done if isinstance(step, Rename))
    chosen.store.entered |= {step.session for step in done if isinstance(step, Enter)}
    if options.dry_run:
        return results
    now_at = {folder.found_at: folder.path for folder in chosen.store.folders.values()}
    chosen.scopes |= {now for was, now in now_at.items() if chosen.includes(was) or was in results}
    chosen.store = Store.read(store.root, store.max_size)
    # What has left the store keeps a key of its own, since another folder may have taken its place.
    return {now_at.get(path, path if result.error else path / "gone"): result for path, result in results.items()}
