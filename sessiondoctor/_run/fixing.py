"""Plans the repair of a log, and carries out the repairs of whole stores."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._codec.slices import Slices
from sessiondoctor._repair.consent import Consent
from sessiondoctor._repair.logs import LogPatient, treat_log
from sessiondoctor._repair.prognosis import may_fail_to_convert
from sessiondoctor._results import SessionResult
from sessiondoctor._run.batches import published
from sessiondoctor._run.diff import row_changes
from sessiondoctor._run.encoding import encoded
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.plan import Plan
from sessiondoctor._run.publish import findings_after, new_session
from sessiondoctor._run.restoring import plan_with_copies
from sessiondoctor._run.results import FileResult, Result, after_its_folder
from sessiondoctor._run.row_recovery import Recovered
from sessiondoctor._run.sessions import describe, examined
from sessiondoctor._run.store_fixes import fix_store
from sessiondoctor._run.survey import survey
from sessiondoctor._store import files
from sessiondoctor._store.layout import id_of_folder
from sessiondoctor._store.selection import Selection
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Rename, Step, Write
from sessiondoctor._store.transaction import Transaction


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
