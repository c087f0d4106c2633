"""The first half of `fix`: carries out the cures of a store's layout."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import structs

from sessiondoctor._repair.consent import Consent
from sessiondoctor._repair.loop import treat
from sessiondoctor._repair.outcomes import Outcome
from sessiondoctor._repair.stores import StorePatient, after_steps
from sessiondoctor._results import FileChange
from sessiondoctor._rules.fault import StoreEntry
from sessiondoctor._run.options import Options
from sessiondoctor._run.results import FileResult
from sessiondoctor._store import files
from sessiondoctor._store.listing import Store
from sessiondoctor._store.selection import Chosen
from sessiondoctor._store.steps import Rename, Step
from sessiondoctor._store.transaction import FAILURES, Transaction
from sessiondoctor._store.workspaces import Enter, StoreStep, entering


def _commit(transaction: Transaction, home: Path, entry: StoreEntry, steps: Sequence[Step]) -> tuple[FileChange, ...]:
    with transaction.locked(home):
        if not transaction.dry_run and not all(files.exists(step.path) for step in steps if isinstance(step, Rename)):
            return ()  # another doctor was first
        return transaction.commit(home, entry.session, steps)


def _enter_all(transaction: Transaction, home: Path, entries: list[Enter]) -> tuple[FileChange, ...]:
    """In one change, since each would back the whole list up again."""
    with transaction.locked(home):
        return transaction.commit(home, entries[0].session if len(entries) == 1 else None, entering(home, entries))


def _carried_out(
    transaction: Transaction, store: Store, outcomes: list[Outcome]
) -> Iterator[tuple[Outcome, FileResult]]:
    entries = [step for outcome in outcomes for step in outcome.steps if isinstance(step, Enter)]
    stopped: set[Path] = set()
    are_entered = False
    for outcome in outcomes:
        assert outcome.entry is not None
        if outcome.entry.path in stopped:
            continue
        result = FileResult.in_store(store, outcome.entry.path)
        repaired = structs.replace(result, cured=(outcome.finding,))
        try:
            if steps := [step for step in outcome.steps if not isinstance(step, Enter)]:
                changes = _commit(transaction, store.home, outcome.entry, steps)
                result = structs.replace(repaired, changes=changes) if changes else result
            else:
                changes = () if are_entered else _enter_all(transaction, store.home, entries)
                result, are_entered = structs.replace(repaired, changes=changes), True
        except FAILURES as error:
            result = structs.replace(result, error=error)
            stopped.add(outcome.entry.path)
        yield outcome, result


def fix_store(chosen: Chosen, options: Options, transaction: Transaction) -> dict[Path, FileResult]:
    """What was done, by the path under which each entry is found afterwards. `chosen` follows the changes."""
    store, ids = chosen.store, {folder.id for folder in chosen.folders}
    patient = StorePatient(
        store, options.target_format, lambda entry: chosen.includes(entry.path) or entry.session in ids
    )
    results: dict[Path, FileResult] = {}
    done: list[StoreStep] = []
    for outcome, result in _carried_out(transaction, store, treat(patient, Consent(options.allow)).applied):
        done += [] if result.error else outcome.steps
        if result.cured or result.error:
            results[result.path] = results[result.path].followed_by(result) if result.path in results else result
    if not done:
        return results
    chosen.store = after_steps(store, done)
    if transaction.dry_run:
        return results
    now_at = {folder.found_at: folder.path for folder in chosen.store.folders.values()}
    chosen.scopes |= {now for was, now in now_at.items() if chosen.includes(was) or was in results}
    chosen.store = store.read_again()
    # What has left the store keeps a key of its own, since another folder may have taken its place.
    return {now_at.get(path, path if result.error else path / "gone"): result for path, result in results.items()}
