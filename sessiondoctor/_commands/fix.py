"""`fix`: first the store's layout, then each log in place, or a repaired copy of an export."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._repair.consent import Consent
from sessiondoctor._repair.logs import LogPatient, treat_log
from sessiondoctor._repair.loop import Treatment
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.log_file import read_log_file
from sessiondoctor._run.batches import published
from sessiondoctor._run.diff import row_changes
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.plan import Plan
from sessiondoctor._run.publish import encoded, findings_after, new_session, write_output
from sessiondoctor._run.sessions import describe, examined, guarded, replayed_patient_of
from sessiondoctor._run.store_fixes import arrange, combined
from sessiondoctor._run.survey import report, selected, survey
from sessiondoctor._store import archives, files
from sessiondoctor._store.selection import PathOrId, Selection
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Rename, Step, Write
from sessiondoctor._store.transaction import Transaction
from sessiondoctor._words import plural

_COMPRESSION_BY_SUFFIX = {".zstd": True, ".zst": True, ".jsonl": False}


def _steps(source: Source, treatment: Treatment[LogPatient], source_hash: str) -> list[Step]:
    patient, stored = treatment.patient, source.stored
    data = encoded(patient.require_exam().log, compressed=patient.context.compressed)
    if stored and stored.relocation and not patient.file.is_stray:
        belongs_at, retired_to = stored.relocation
        return [Write("log", belongs_at, data, like=source.path), Rename(stored.generation.path, retired_to)]
    return [Write("log", stored.generation.path if stored else source.path, data, source_hash)]


def plan_fix(options: Options, source: Source) -> Plan:
    blob = source.read(options.max_size)
    patient, source_hash = replayed_patient_of(source, blob, options), files.sha256(blob)
    treatment = treat_log(patient, Consent(options.allow))
    if treatment.obstacle or not treatment.applied:
        if treatment.obstacle or treatment.problems:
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
        result = replace(result, _diff=tuple(row_changes(original, exam.log)))
    branches = [new_session(source, branch) for branch in treatment.branches]
    return Plan(result, _steps(source, treatment, source_hash), source_hash, exam.inherited, branches)


def _fix_in_place(selection: Selection, options: Options, progress: Progress | None) -> list[SessionResult]:
    transaction = Transaction("fix", dry_run=options.dry_run, keep_originals=options.backup)
    arranged: dict[Path, SessionResult] = {}
    for chosen in selection.stores.values():
        arranged |= arrange(chosen, options, transaction)

    def with_layout(path: Path, result: SessionResult) -> SessionResult:
        return combined(arranged.pop(path), result) if path in arranged else result

    found = survey(selection, options)
    results = [with_layout(Path(other.file), other) for other in found.others]
    for source, (result, *branches) in published(transaction, plan_fix, found.sources, options, progress):
        results += [with_layout(source.path.parent, found.completed(source, result)), *branches]
    return [*arranged.values(), *results]


def _recoded(data: bytes, compressed: bool, options: Options) -> bytes:
    file = read_log_file(data, LogContext(max_size=options.max_size))
    if file.compressed == compressed:
        return data
    is_damaged = any(damage.stretch.kind in ("lost", "mended") for damage in file.damage)
    if is_damaged or file.is_utf16 or (log := file.log()) is None:
        raise DoctorError(
            tr("a log with damaged bytes or no header cannot be converted; `doctor scan` says what to do")
        )
    return encoded(log, compressed=compressed)


def _fix_copy(selection: Selection, options: Options, output: Path) -> list[SessionResult]:
    sources = selection.loose or [selection.only_source()._replace(stored=None)]
    if len({source.path for source in sources}) > 1 or (selection.loose and selection.stores):
        raise DoctorError(tr("-o takes one ZIP file or one log"))
    plans = [guarded(partial(plan_fix, options), source) for source in sources]
    results = [plan.result for plan in plans]
    if any(result.error for result in results):
        return [
            replace(r, findings=r.cured + r.findings, cured=(), outcome="failed" if r.error else "unchanged")
            for r in results
        ]
    repaired = {
        source.entry[0] if source.entry else None: step.data[:]
        for source, plan in zip(sources, plans, strict=True)
        for step in plan.steps
        if isinstance(step, Write)
    }
    first, compressed = sources[0], _COMPRESSION_BY_SUFFIX.get(output.suffix.lower())
    if compressed is not None:
        if sources[1:]:
            raise DoctorError(
                tr("the ZIP file holds {logs}, so its copy must be one too", logs=plural(len(sources), "log"))
            )
        data = _recoded(next(iter(repaired.values()), None) or first.read(options.max_size), compressed, options)
    elif first.entry:
        data = archives.rewritten(first.archive, {at: log for at, log in repaired.items() if at is not None})
    else:
        data = repaired.get(None) or first.read(options.max_size)
    written = write_output(output, data, dry_run=options.dry_run)
    return [replace(results[0], changes=(written,)), *results[1:]]


def fix(
    paths: Iterable[PathOrId], options: Options, progress: Progress | None = None, *, output: Path | None = None
) -> Report:
    try:
        selection = selected(paths, options)
        if output is not None:
            results = _fix_copy(
                selection, options.with_bit_search(progress) if options.allows_bit_search else options, output
            )
        elif selection.loose and not options.dry_run:
            raise DoctorError(
                tr(
                    "{path} is in no dsh home, so it stays as it is; name a repaired copy with -o",
                    path=selection.loose[0].path,
                )
            )
        else:
            results = _fix_in_place(selection, options, progress)
    finally:
        archives.close()
    return report("fix", results, dry_run=options.dry_run)
