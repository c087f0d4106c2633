"""Opens one log and describes it. Shared by every command; runs in workers."""

import gc
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from sessiondoctor._codec import frames
from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.slices import Slices
from sessiondoctor._codec.values import count, string
from sessiondoctor._errors import EXTERNAL, ChangedMeanwhile, InSqlite, InUse, as_doctor_error
from sessiondoctor._formats.events import last_time
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._repair.one_pass import replayed_while_read
from sessiondoctor._repair.outcomes import findings_at
from sessiondoctor._repair.prognosis import diagnose
from sessiondoctor._results import SessionResult
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.rule import Stage
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._rules.views.log_file import read_log_file
from sessiondoctor._run.options import Options
from sessiondoctor._run.plan import Plan
from sessiondoctor._store.inventory import peek_header
from sessiondoctor._store.layout import id_of_folder
from sessiondoctor._store.sources import Source
from sessiondoctor._store.transaction import PartlyDone


def _context_of(source: Source, blob: Slices, options: Options) -> LogContext:
    compressed = (
        source.stored.generation.compressed if source.stored else frames.looks_compressed(blob[: frames.TELLING_BYTES])
    )
    return LogContext(options.target_format, compressed, source.stored, source.images, options.max_size)


def patient_of(source: Source, blob: Slices, options: Options) -> LogPatient:
    """Its rows are replayed only once someone asks for the exam."""
    return LogPatient(read_log_file(blob, _context_of(source, blob, options), options.bit_search))


def replayed_patient_of(source: Source, blob: Slices, options: Options) -> LogPatient:
    """The same, and quicker for a caller that is sure to ask."""
    return replayed_while_read(blob, _context_of(source, blob, options), options.bit_search)


def describe(source: Source, exam: Exam | None = None) -> SessionResult:
    stored = source.stored
    header = exam.log.header if exam else peek_header(source.path) if stored else {}
    session_id = string(header.get("id")) or (id_of_folder(stored.folder.name) if stored else None)
    title = exam.ledger.title if exam else None
    if title is None and stored and session_id:
        title = stored.cached_title(session_id)
    active = last_time(loads_object(exam.log.lines[-1]) or {}) if exam and exam.log.lines else None
    return SessionResult(
        file=str(source.path),
        entry=source.entry[1] if source.entry else None,
        home=str(stored.home) if stored else None,
        id=session_id,
        title=title,
        workspace=string(header.get("cwd")),
        parent=string(header.get("parentSession")),
        subagent=header.get("origin") == "subagent",
        format=count(header.get("version", stored and stored.generation.version)),
        size=source.size,
        last_activity=active or count(header.get("createdAt")),
    )


def _lies_after_a_good_turn(result: SessionResult, exam: Exam) -> bool:
    """Whether all that no plain command cures is in rows that a rewind leaves behind. A rejection may lie anywhere."""
    lasting = [problem for problem in result.problems if problem.remedy in ("manual", "opt-in")]
    if not lasting or any(rules()[problem.rule].stage in (Stage.STORE, Stage.REQUEST) for problem in lasting):
        return False
    good_ends = (turn.end_row for turn in exam.turns.all if turn.ended_well and turn.end_row is not None)
    first_good = next(map(exam.log.line_number, good_ends), None)
    return first_good is not None and all(problem.row is not None and problem.row > first_good for problem in lasting)


def examined(source: Source, patient: LogPatient, *, to_migrate: bool = False) -> SessionResult:
    findings, exam = diagnose(patient, to_migrate=to_migrate)
    result = replace(describe(source, exam), findings=findings)
    return (
        replace(result, _can_rewind=True)
        if exam and source.stored and _lies_after_a_good_turn(result, exam)
        else result
    )


def looking_at(source: Source, options: Options, look: Callable[[Slices], SessionResult]) -> SessionResult:
    """A large log is read in slices. If it is rewritten meanwhile, it is read again, at once."""
    with suppress(ChangedMeanwhile):
        return look(source.slices(options.max_size))
    return look(source.read(options.max_size))


def plan_scan(options: Options, source: Source) -> Plan:
    def scan(blob: Slices) -> SessionResult:
        return examined(source, replayed_patient_of(source, blob, options))

    return Plan(looking_at(source, options, scan))


def failed(result: SessionResult, error: Exception) -> SessionResult:
    if isinstance(error, PartlyDone):
        return failed(replace(result, changes=result.changes + error.done), error.reason)
    return replace(
        result, outcome="in-use" if isinstance(error, InUse) else "failed", error=str(as_doctor_error(error))
    )


def unchecked(source: Source, error: Exception) -> SessionResult:
    """A bug of ours is an error too, but no finding: the log may be sound."""
    result = failed(describe(source), error)
    if isinstance(error, EXTERNAL):
        return replace(result, findings=findings_at(Stage.READING, as_doctor_error(error)))
    return result


def guarded(work: Callable[[Source], Plan], source: Source) -> Plan:
    """One bad session never stops the others."""
    if source.stored and source.stored.is_stale:
        return Plan(unchecked(source, InSqlite()))
    collecting = gc.isenabled()
    gc.disable()  # a log is millions of short-lived objects; collecting between logs is enough
    try:
        return work(source)
    except Exception as error:
        return Plan(unchecked(source, error))
    finally:
        if collecting:
            gc.enable()
