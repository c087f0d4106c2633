"""Plans the repair of a log, and carries out the repairs of whole stores."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec import structs
from msgspec.structs import replace

from sessiondoctor._codec.slices import Slices
from sessiondoctor._repair.consent import Consent
from sessiondoctor._repair.logs import LogPatient, treat_log
from sessiondoctor._repair.loop import treat
from sessiondoctor._repair.outcomes import Outcome
from sessiondoctor._repair.prognosis import may_fail_to_convert
from sessiondoctor._repair.stores import StorePatient, after_steps
from sessiondoctor._results import FileChange, SessionResult
from sessiondoctor._rules.fault import StoreEntry
from sessiondoctor._run.batches import published
from sessiondoctor._run.encoding import encoded
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.plan import Plan
from sessiondoctor._run.publish import findings_after, new_session
from sessiondoctor._run.restoring import plan_with_copies
from sessiondoctor._run.results import FileResult, Result, after_its_folder
from sessiondoctor._run.row_recovery import Recovered
from sessiondoctor._run.sessions import describe, examined
from sessiondoctor._run.survey import survey
from sessiondoctor._store import files
from sessiondoctor._store.layout import id_of_folder
from sessiondoctor._store.listing import Store
from sessiondoctor._store.selection import Chosen, Selection
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Rename, Step, Write
from sessiondoctor._store.transaction import FAILURES, Transaction
from sessiondoctor._store.workspaces import Enter, StoreStep, entering
from sessiondoctor._verbs.fix.diff import row_changes


def _steps(source: Source, patient: LogPatient, source_hash: str, data: Slices | None) -> list[Step]:
    """`data` is the patient's bytes, if they are at hand."""
    stored, data = source.stored, data or encoded(patient.require_exam().log, compressed=patient.context.compressed)
    if stored and stored.relocation and not patient.file.is_stray:
        belongs_at, retired_to = stored.relocation
        return [Write("log", belongs_at, data, like=source.path), Rename(stored.generation.path, retired_to)]
    return [Write("log", stored.generation.path if stored else source.path, data, source_hash)]


def _plan(session: OpenSession, source_hash: str, recovered: Recovered) -> Plan:
    source, options, patient = session.source, session.options, recovered.patient
    treatment = treat_log(patient, Consent(options.allow))
    if treatment.obstacle or not (treatment.applied or recovered.found.rows):
        if treatment.obstacle or treatment.problems or may_fail_to_convert(patient):
            return Plan(examined(source, patient))
        notes = tuple(outcome.finding for outcome in treatment.standing)
        return Plan(replace(describe(source, patient.exam), findings=notes))
    exam = treatment.patient.require_exam()
    result = replace(
        describe(source, exam),
        outcome="repaired",
        cured=tuple(outcome.finding for outcome in treatment.applied),
        findings=findings_after(treatment),
    )
    if options.diff and (original := treatment.patient.file.log()):
        result = replace(result, diff=tuple(row_changes(original, exam.log)))
    branches = [new_session(source, branch) for branch in treatment.branches]
    steps = _steps(source, treatment.patient, source_hash, None if treatment.applied else recovered.data)
    return Plan(result, steps, source_hash, exam.inherited, branches)


def _with_copies(source: Source, copies: Mapping[str, tuple[Source, ...]]) -> Source:
    session_id = id_of_folder(source.stored.folder.name) if source.stored else str(source.header().get("id"))
    return source._replace(other_copies=copies.get(session_id, ()))


def plan_fix(session: OpenSession) -> Plan:
    source_hash = files.sha256(session.data)  # first, so that it vouches for no bytes that came later
    return plan_with_copies(session, partial(_plan, session, source_hash), source_hash=source_hash)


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


def fix_in_place(
    selection: Selection,
    options: Options,
    transaction: Transaction,
    progress: Progress | None,
    copies: Mapping[str, tuple[Source, ...]] | None = None,
) -> list[Result]:
    """`copies` are other copies of the sessions, by id."""
    layout: dict[Path, FileResult] = {}
    for chosen in selection.stores.values():
        layout |= fix_store(chosen, options, transaction)

    def with_layout(folder: Path, result: SessionResult) -> SessionResult:
        return after_its_folder(layout.pop(folder), result) if folder in layout else result

    found = survey(selection, options)
    results: list[Result] = [
        layout.pop(file.path).followed_by(file) if file.path in layout else file for file in found.files
    ]
    results += (with_layout(source.path.parent, result) for source, result in found.examined)
    sources = [_with_copies(source, copies) for source in found.sources] if copies else found.sources
    for source, (result, *branches) in published(transaction, plan_fix, sources, options, progress):
        results += [with_layout(source.path.parent, found.completed(source, result)), *branches]
    return [*layout.values(), *results]
