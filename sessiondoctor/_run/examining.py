"""Describes and examines one log. Every verb uses this, also in worker processes."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import count, string
from sessiondoctor._errors import (
    EXTERNAL,
    ChangedMeanwhile,
    DoctorError,
    InSqlite,
    OutOfReach,
    OverLimit,
    as_doctor_error,
)
from sessiondoctor._formats.events import last_time
from sessiondoctor._formats.format import version_in
from sessiondoctor._language import tr
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._repair.outcomes import finding_of
from sessiondoctor._repair.prognosis import diagnose
from sessiondoctor._results import Finding, SessionResult, failed
from sessiondoctor._rules import notices, stages
from sessiondoctor._rules.fault import HARMLESS, HEADER, NOTE, Fault
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._run.options import Options
from sessiondoctor._run.restoring import plan_with_copies
from sessiondoctor._run.results import result_at
from sessiondoctor._store.layout import id_of_folder
from sessiondoctor._store.listing import peek_header
from sessiondoctor._store.plan import Plan
from sessiondoctor._store.sources import Source

Planner = Callable[[OpenSession], Plan]


def describe(source: Source, exam: Exam | None = None) -> SessionResult:
    stored = source.stored
    header = exam.log.header if exam else peek_header(source.path) if stored else {}
    session_id = string(header.get("id")) or (id_of_folder(stored.folder.name) if stored else None)
    title = exam.ledger.title if exam else None
    if title is None and stored and session_id:
        title = stored.cached_title(session_id)
    active = last_time(loads_object(exam.log.lines[-1]) or {}) if exam and exam.log.lines else None
    where = result_at(source.path, stored.home if stored else None, source.unpacked)
    return replace(
        where,
        entry=source.entry[1] if source.entry else where.entry,
        id=session_id,
        title=title,
        workspace=string(header.get("cwd")),
        parent=string(header.get("parentSession")),
        subagent=header.get("origin") == "subagent",
        format=version_in(header, stored.generation.version if stored else None),
        size=source.size,
        last_activity=active or count(header.get("createdAt")),
        provider=string(exam.ledger.route.get("provider")) if exam else None,
    )


def _would_rewinding_help(result: SessionResult, exam: Exam) -> bool:
    """True if rewinding would drop every fault that a plain `fix` or `migrate` cannot repair.

    The cause of a provider's rejection may lie in any turn, so such a fault never counts as dropped.
    """
    lasting = [problem for problem in result.problems if problem.remedy in ("manual", "opt-in")]
    if not lasting or any(rules()[problem.rule].stage in (stages.STORE, stages.REQUEST) for problem in lasting):
        return False
    good_ends = (turn.end_row for turn in exam.turns.all if turn.ended_well and turn.end_row is not None)
    first_good = next(map(exam.log.line_number, good_ends), None)
    return first_good is not None and all(problem.row is not None and problem.row > first_good for problem in lasting)


def examine(source: Source, patient: LogPatient, *, to_migrate: bool = False) -> SessionResult:
    findings, exam = diagnose(patient, to_migrate=to_migrate)
    result = replace(describe(source, exam), findings=findings)
    can_rewind = exam and result.home and _would_rewinding_help(result, exam)
    return replace(result, can_rewind=True) if can_rewind else result


def plan_scan(session: OpenSession, patient: LogPatient | None = None) -> Plan:
    """`patient` is the session's log, if the caller has read it already."""
    return plan_with_copies(session, lambda recovered: Plan(examine(session.source, recovered.patient)), patient)


def why_unchecked(error: DoctorError) -> Finding:
    if isinstance(error, OutOfReach):
        detail = tr("its sessions were left out, because {reason}", reason=error)
        advice = tr("To include it, give the command that store's folder.") if error.can_be_located else None
        return finding_of(notices.STORE_OUT_OF_REACH, Fault(None, detail, NOTE, advice=advice))
    if isinstance(error, InSqlite):
        advice = tr("Export the session in dsh, and scan the export.")
        finding = finding_of(notices.SQLITE_STORE, Fault(None, str(error), HARMLESS, advice=advice))
    else:
        rule = notices.OVER_LIMIT if isinstance(error, OverLimit) else notices.UNREADABLE_FILE
        finding = finding_of(rule, Fault(HEADER, tr("the log was not checked: {error}", error=error), HARMLESS))
    return replace(finding, tells_the_error=True)


def describe_unchecked(source: Source, error: Exception) -> SessionResult:
    """The result for a log that could not be examined. A bug of ours gives no finding, since the log may be sound."""
    result = failed(describe(source), error)
    if isinstance(error, EXTERNAL):
        return replace(result, findings=(why_unchecked(as_doctor_error(error)),))
    return result


@contextmanager
def without_collecting() -> Iterator[None]:
    """A log is millions of short-lived objects. Collecting between logs is enough."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


def try_plan(planner: Planner, options: Options, source: Source) -> Plan:
    """Runs the planner. An exception becomes this session's error, so that the other sessions go on.

    A large log is read piece by piece. If dsh rewrites it meanwhile, it is read again, all at once.
    """
    try:
        with without_collecting():
            with suppress(ChangedMeanwhile):
                return planner(OpenSession.of(source, options))
            return planner(OpenSession.of(source, options, at_once=True))
    except Exception as error:
        return Plan(describe_unchecked(source, error))
