"""Turns a plan into files. Plans are made without the lock, so the log is compared again once it is held."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._codec.slices import Slices
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr, tr_later
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._repair.loop import Treatment
from sessiondoctor._repair.outcomes import Outcome
from sessiondoctor._repair.prognosis import diagnose, may_fail_to_convert
from sessiondoctor._results import Finding, SessionResult, failed
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._run.encoding import encoded
from sessiondoctor._run.plan import NewSession, Plan
from sessiondoctor._run.results import FileResult, Result, SharedReceipts, result_at
from sessiondoctor._run.sessions import describe
from sessiondoctor._run.survey import hides_the_session
from sessiondoctor._store import caches, files
from sessiondoctor._store.destination import Destination
from sessiondoctor._store.layout import default_home, id_of_folder
from sessiondoctor._store.listing import generations
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Step, Write
from sessiondoctor._store.stored_log import StoredLog
from sessiondoctor._store.transaction import FAILURES, Transaction
from sessiondoctor._store.workspaces import Enter, entering
from sessiondoctor._words import sentences

_NO_CACHE = tr_later(
    "Warning: this store is in no dsh home, so the doctor cannot reset its cache. If dsh uses it, delete the "
    "session's file in storages/session_projcache/sessions of dsh's home, or dsh may apply events twice."
)


def new_session(
    source: Source,
    treatment: Treatment[LogPatient],
    cured: Iterable[Outcome] = (),
    into: Destination | None = None,
    data: Slices | None = None,
) -> NewSession:
    """A session that is made from another: in the same store, unless it goes `into` one from outside.

    `data` are the bytes of its log, if they are at hand.
    """
    if into is None:
        assert source.stored is not None
        into = source.stored.destination
    exam = treatment.patient.require_exam()
    log, path = exam.log, into.path_for(exam.log.header)
    write = Write("log", path, data or encoded(log, compressed=into.compressed), made_from=source.origin)
    if source.stored and source.stored.home == into.home:
        write = write._replace(like=source.path)
    where = result_at(path, into.home, source.unpacked if write.like else None)
    result = replace(
        describe(source, exam),
        file=where.file,
        entry=where.entry,
        home=where.home,
        size=len(write.data),
        outcome="created",
        findings=findings_after(treatment),
        cured=tuple(outcome.finding for outcome in (*cured, *treatment.applied)),
    )
    return NewSession(result, log.header, exam.inherited, write)


def findings_after(treatment: Treatment[LogPatient]) -> tuple[Finding, ...]:
    """What is wrong with a log once it is written. A fault that stays may hide others, so it is examined afresh."""
    if treatment.problems or may_fail_to_convert(treatment.patient):
        return diagnose(LogPatient.of(treatment.patient.require_exam().log, _as_written(treatment.patient)))[0]
    return tuple(outcome.finding for outcome in treatment.standing)


def _as_written(patient: LogPatient) -> LogContext:
    context = patient.context
    if context.stored and not patient.file.is_stray:
        return context._replace(stored=context.stored._replace(relocation=None))
    return context


def refuse_what_dsh_refuses(sessions: Iterable[NewSession]) -> None:
    for why in filter(None, (new.why_not_written for new in sessions)):
        raise DoctorError(tr("nothing was written: {why}", why=why))


def steps_for_new_sessions(into: Destination, sessions: Sequence[NewSession]) -> list[Step]:
    """Their titles for the sidebar, then their logs. A run that was stopped may have written some already."""
    refuse_what_dsh_refuses(sessions)
    steps: list[Step] = []
    if into.in_a_home:
        for new in sessions:
            steps += caches.cache_for_new_session(
                into.home, new.header, new.inherited, new.result.title, new.result.last_activity
            )
    return steps + [new.write for new in sessions if files.hash_of(new.write.path) != files.sha256(new.write.data)]


def sidebar_entries(results: Iterable[SessionResult], beside: str | None = None) -> list[Enter]:
    return [
        Enter(each.id, each.workspace, beside) for each in results if each.id and each.workspace and not each.subagent
    ]


def shared_change(transaction: Transaction, home: Path, steps: Callable[[], Sequence[Step]]) -> Result:
    """Write the files that all sessions share, once for the run. The steps are worked out under the lock."""
    try:
        with transaction.locked(home):
            return SharedReceipts(home, transaction.commit(home, None, steps()))
    except FAILURES as error:
        return FileResult(home / "storages", home, error=error)


def create(transaction: Transaction, into: Destination, new: NewSession, beside: str | None) -> SessionResult:
    """Write one new session, next to another in the sidebar."""
    try:
        with transaction.locked(into.home):
            steps = steps_for_new_sessions(into, [new])
            steps += entering(into.home, sidebar_entries([new.result], beside)) if into.in_a_home else []
            return replace(new.result, changes=transaction.commit(into.home, new.result.id, steps))
    except FAILURES as error:
        return failed(new.result, error)


def _sidebar_entries_of(stored: StoredLog, plan: Plan) -> list[Enter]:
    listed = [new.result for new in plan.new_sessions]
    listed += [plan.result] if any(map(hides_the_session, plan.result.cured)) else []
    return sidebar_entries(listed, beside=id_of_folder(stored.folder.name))


def needs_shared_files(stored: StoredLog, plan: Plan) -> bool:
    if not plan.steps or not stored.in_a_home:
        return False
    return bool(_sidebar_entries_of(stored, plan)) or (
        plan.inherited is not None and caches.has_shared_cache(stored.home)
    )


def steps_on_shared_files(home: Path, plans: Sequence[tuple[StoredLog, Plan]]) -> list[Write]:
    """The sidebar's list, and the one cache of dsh 0.1.1."""
    entries = [entry for stored, plan in plans for entry in _sidebar_entries_of(stored, plan)]
    rewritten = {plan.result.id: plan.inherited for _, plan in plans if plan.result.id and plan.inherited is not None}
    return (entering(home, entries) if entries else []) + caches.shared_cache_reset(home, rewritten)


def _is_in_place(step: Step) -> bool:
    """Another session may have had the same attachment restored."""
    return isinstance(step, Write) and step.role == "attachment" and files.hash_of(step.path) == files.sha256(step.data)


def _steps(stored: StoredLog, plan: Plan, *, has_shared_files: bool) -> list[Step]:
    """The new sessions come before the log that loses their rows.

    So does the cache: reset beside the old log it does no harm, but stale beside the new one it does.
    """
    steps = steps_for_new_sessions(stored.destination, plan.new_sessions)
    if stored.in_a_home and plan.result.id and plan.inherited is not None:
        steps += caches.record_reset(stored.home, plan.result.id, plan.inherited)
    if stored.in_a_home and not has_shared_files:
        steps += steps_on_shared_files(stored.home, [(stored, plan)])
    return steps + [step for step in plan.steps if not _is_in_place(step)]


def _reset_distant_cache(transaction: Transaction, stored: StoredLog, plan: Plan) -> str | None:
    """For a store that is in no home. Returns a warning if no cache was found."""
    if stored.in_a_home or plan.result.id is None or plan.inherited is None:
        return None
    if not caches.is_cached_in_default_home(plan.result.id):
        return tr(_NO_CACHE)
    transaction.refresh(caches.resets(default_home(), plan.result.id, plan.inherited))
    return None


def _with_advice(result: SessionResult, advice: str) -> SessionResult:
    *others, last = result.cured
    return replace(result, cured=(*others, replace(last, advice=sentences(last.advice, advice))))


def _as_it_is_now(source: Source, stored: StoredLog) -> Source:
    """dsh may have upgraded the session since it was listed."""
    if stored.is_stray or stored.generation.path != source.path:
        return source
    alike = [log for log in generations(stored.folder) if log.compressed == stored.generation.compressed]
    return source._replace(path=alike[-1].path, stored=stored._replace(generation=alike[-1])) if alike else source


def publish(
    transaction: Transaction, source: Source, plan: Plan, work: Callable[[Source], Plan], *, has_shared_files: bool
) -> list[SessionResult]:
    """The result for the session, then one for each session that was split off it.

    With `has_shared_files`, its batch has already written what this plan needs of the files that sessions share.
    """
    stored = source.stored
    if not plan.steps or stored is None:
        return [plan.result]
    try:
        with transaction.locked(
            stored.home, [source.path.parent] if source.path.parent != stored.folder.parent else []
        ):
            current = _as_it_is_now(source, stored)
            if current != source or files.hash_of(source.path) != plan.source_hash:
                plan, has_shared_files = work(current), False
            warning = _reset_distant_cache(transaction, stored, plan)
            changes = transaction.commit(
                stored.home,
                plan.result.id,
                _steps(stored, plan, has_shared_files=has_shared_files),
                {current.path: plan.source_hash} if plan.source_hash else {},
            )
    except FAILURES as error:
        result = plan.result
        findings = result.cured + result.findings
        return [failed(replace(result, findings=findings, cured=(), format=stored.generation.version), error)]
    result = _with_advice(plan.result, warning) if warning else plan.result
    return [replace(result, changes=changes), *(new.result for new in plan.new_sessions)]
