"""The only code that turns a log in memory into bytes for a home.

A verb never hands over a changed log. It chooses a planner here, which reads the log, refuses what it must not touch,
and changes it under the audit.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._codec.log_text import read_log
from sessiondoctor._codec.slices import Slices
from sessiondoctor._codec.substitute import substituted
from sessiondoctor._edit import editor
from sessiondoctor._edit.edits import Edit
from sessiondoctor._errors import CannotFix, DoctorError
from sessiondoctor._formats.directories import FolderMove, moved_lines
from sessiondoctor._language import tr
from sessiondoctor._log import Log
from sessiondoctor._repair.audit import audit_request, audit_rows
from sessiondoctor._repair.consent import NOTHING, Consent
from sessiondoctor._repair.logs import LogPatient, treat_log
from sessiondoctor._repair.loop import Treatment, treat
from sessiondoctor._repair.outcomes import Outcome
from sessiondoctor._repair.prognosis import diagnose, may_fail_to_convert
from sessiondoctor._repair.upgrade import Upgrade, upgrade
from sessiondoctor._results import Finding, SessionOutcome, failed
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._run.examining import describe, examine, plan_scan
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._run.options import Options
from sessiondoctor._run.planning import reviewer_for
from sessiondoctor._run.restoring import plan_with_copies
from sessiondoctor._run.results import result_at
from sessiondoctor._run.row_recovery import Recovered, is_refused_as_it_is
from sessiondoctor._store import files
from sessiondoctor._store.destination import Destination
from sessiondoctor._store.layout import log_name
from sessiondoctor._store.listing import Store, generations
from sessiondoctor._store.plan import Converted, NewSession, Plan, Replaced
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Rename, Step, Write

# Lists the rows in which a repaired log differs from its original.
Differ = Callable[[Log, Log], Iterable[str]]


def _findings_after(treatment: Treatment[LogPatient]) -> tuple[Finding, ...]:
    """What is wrong with a log once it is written. A fault that stays may hide others, so it is examined afresh."""
    patient, context = treatment.patient, treatment.patient.context
    if not (treatment.problems or may_fail_to_convert(patient)):
        return tuple(outcome.finding for outcome in treatment.standing)
    if context.stored and not patient.file.is_stray:
        context = context._replace(stored=context.stored._replace(relocation=None))
    return diagnose(LogPatient.of(patient.require_exam().log, context))[0]


def _new_session(
    source: Source, treatment: Treatment[LogPatient], cured: Iterable[Outcome], into: Destination, data: Slices | None
) -> NewSession:
    exam = treatment.patient.require_exam()
    log, path = exam.log, into.path_for(exam.log.header)
    like = source.path if source.stored and source.stored.home == into.home else None
    write = Write("log", path, data or log.encode(compressed=into.compressed), like=like, made_from=source.origin)
    where = result_at(path, into.home, source.unpacked if like else None)
    result = replace(
        describe(source, exam),
        file=where.file,
        entry=where.entry,
        home=where.home,
        size=len(write.data),
        outcome="created",
        findings=_findings_after(treatment),
        cured=tuple(outcome.finding for outcome in (*cured, *treatment.applied)),
    )
    return NewSession(result, log.header, exam.inherited, into, write)


def _split_off(source: Source, branch: Treatment[LogPatient], cured: Iterable[Outcome] = ()) -> NewSession:
    assert source.stored is not None  # elsewhere the rules offer no such cure
    return _new_session(source, branch, cured, source.stored.destination, None)


def plan_new_session(
    source: Source,
    treatment: Treatment[LogPatient],
    into: Destination,
    options: Options,
    *,
    cured: Iterable[Outcome] = (),
    data: Slices | None = None,
) -> NewSession:
    """Plans a session that is made from the source, and has the user's dsh check it.

    `cured` are repairs from before the treatment. `data` are the log's bytes, if they are at hand.
    """
    if obstacle := treatment.obstacle:
        why = tr("it has the fault {rule}", rule=obstacle.rule.id)
        raise DoctorError(tr("nothing was written: {why}", why=why))
    new = _new_session(source, treatment, cured, into, data)
    return reviewer.review_new_session(new, source) if (reviewer := reviewer_for(options)) else new


def with_older_generations(new: NewSession, source: Source) -> NewSession:
    """Adds exact copies of the source's older logs, which an older dsh may use."""
    newest, origin = new.write.path, source.unpacked.zip_file if source.unpacked else None
    older = (path for path in (source.stored.older if source.stored else ()) if path.suffix == newest.suffix)
    writes = [Write("log", newest.with_name(path.name), files.slices(path), made_from=origin or path) for path in older]
    return new._replace(older_generations=writes)


def with_replaced_log(new: NewSession, replaced: Replaced) -> NewSession:
    """The caller has proved that the new log holds all of the one that it replaces."""
    path = replaced.path.with_name(new.write.path.name)
    write = new.write._replace(path=path, before=replaced.sha256 if path == replaced.path else None)
    return new._replace(result=replace(new.result, file=str(path), outcome="updated"), write=write, replaced=replaced)


def _plan_in_place(
    source: Source, source_hash: str, treatment: Treatment[LogPatient], outcome: SessionOutcome, data: Slices | None
) -> Plan:
    stored, patient, exam = source.stored, treatment.patient, treatment.patient.require_exam()
    data = data or exam.log.encode(compressed=patient.context.compressed)
    steps: list[Step] = [Write("log", stored.generation.path if stored else source.path, data, source_hash)]
    if stored and stored.relocation and not patient.file.is_stray:
        belongs_at, retired_to = stored.relocation
        steps = [Write("log", belongs_at, data, like=source.path), Rename(stored.generation.path, retired_to)]
    cured = tuple(each.finding for each in treatment.applied)
    result = replace(describe(source, exam), outcome=outcome, cured=cured, findings=_findings_after(treatment))
    return Plan(
        result,
        steps,
        source_hash,
        exam.inherited,
        new_sessions=[_split_off(source, each) for each in treatment.branches],
    )


def _plan_in_a_new_format(source: Source, source_hash: str, upgraded: Upgrade) -> Plan:
    assert source.stored is not None
    new, *branches = upgraded.after
    exam, compressed = new.patient.require_exam(), source.stored.generation.compressed
    cured = tuple(outcome.finding for outcome in (*upgraded.before.applied, *new.applied))
    result = replace(
        describe(source, exam),
        outcome="repaired-and-converted" if cured else "converted",
        cured=cured,
        findings=tuple(outcome.finding for outcome in new.standing),
    )
    path = source.stored.folder / log_name(exam.format.number, compressed)
    write = Write("log", path, exam.log.encode(compressed=compressed), like=source.path)
    pairs = zip(branches, upgraded.before.branches, strict=True)
    new_sessions = [_split_off(source, branch, old.applied) for branch, old in pairs]
    converted = Converted(exam.log.header, exam.inherited)
    return Plan(result, [write], source_hash, converted=converted, new_sessions=new_sessions)


def _upgrade_that_dsh_needs(treatment: Treatment[LogPatient], patient: LogPatient, options: Options) -> Upgrade | None:
    """The migration of a log, if it succeeds and the user's dsh opens the session in no other way."""
    is_refused = not options.target.upgrades_old_logs or any(
        problem.finding.command == "migrate" for problem in treatment.problems
    )
    if not (is_refused or may_fail_to_convert(treatment.patient)):
        return None
    upgraded = upgrade(patient, options.allow)
    return upgraded if upgraded.succeeds and (is_refused or any(new.applied for new in upgraded.after)) else None


def plan_repair(session: OpenSession, differ: Differ | None = None, *, may_migrate: bool = False) -> Plan:
    """Runs the cures that the options allow, once the log's copies have given back what it has lost."""
    source, source_hash = session.source, session.hash()

    def plan_for(recovered: Recovered) -> Plan:
        patient, treatment = recovered.patient, treat_log(recovered.patient, Consent(session.options.allow))
        if may_migrate and (upgraded := _upgrade_that_dsh_needs(treatment, patient, session.options)):
            return _plan_in_a_new_format(source, source_hash, upgraded)
        if treatment.obstacle or not (treatment.applied or recovered.found.rows):
            if treatment.obstacle or treatment.problems or may_fail_to_convert(patient):
                return Plan(examine(source, patient))
            return Plan(replace(describe(source, patient.exam), findings=_findings_after(treatment)))
        plan = _plan_in_place(source, source_hash, treatment, "repaired", None if treatment.applied else recovered.data)
        if differ and (original := treatment.patient.file.log()):
            plan.result = replace(plan.result, diff=tuple(differ(original, treatment.patient.require_exam().log)))
        return plan

    return plan_with_copies(session, plan_for, source_hash=source_hash)


def plan_conversion(session: OpenSession) -> Plan:
    """Repairs a stored log in memory, and converts it to the target format. The old log stays as it is."""
    source, source_hash = session.source, session.hash()

    def plan_for(recovered: Recovered) -> Plan:
        upgraded = upgrade(recovered.patient, session.options.allow)
        if upgraded.succeeds:
            return _plan_in_a_new_format(source, source_hash, upgraded)
        result = examine(source, recovered.patient, to_migrate=True)
        if upgraded.refusal and not any(finding.withdrawn for finding in result.findings):
            result = failed(result, DoctorError(tr("it was not migrated: {refusal}", refusal=upgraded.refusal)))
        return Plan(result)

    return plan_with_copies(session, plan_for)


def _apply_edits(before: Treatment[LogPatient], edits: Sequence[Edit]) -> Treatment[LogPatient]:
    """Raises CannotFix if the edits lose anything, or give the log a fault."""
    exam = before.patient.require_exam()
    edited = LogPatient(before.patient.file, editor.apply(exam, edits))
    if edited.require_exam().log.header != exam.log.header:  # it says where the log must lie
        raise CannotFix(tr("it would change the header"))
    audit_rows(exam, edited.require_exam(), (), ())
    audit_request(exam, edited.require_exam())
    after, known = treat(edited, NOTHING), {problem.identity for problem in before.problems}
    for problem in after.problems:
        if problem.identity not in known:
            raise CannotFix(tr("it would give the log the fault {rule}", rule=problem.rule.id))
    return after


def plan_edits(edits_for: Callable[[Exam], Iterable[Edit]], session: OpenSession) -> Plan:
    """Applies a verb's own edits, and runs no cure. A damaged log is refused: rewriting it would hide the damage."""
    source, source_hash, patient = session.source, session.hash(), session.patient()
    result, before = plan_scan(session, patient).result, treat(patient, NOTHING)
    lacks_rows = any(finding.means_missing_rows for finding in result.findings)
    try:
        if lacks_rows or is_refused_as_it_is(patient):
            raise CannotFix(tr("the log must be repaired first"))
        if edits := list(edits_for(patient.require_exam())):
            plan = _plan_in_place(source, source_hash, _apply_edits(before, edits), "updated", None)
            return replace(plan, unedited=result)
    except CannotFix as refusal:
        return Plan(failed(result, DoctorError(tr("nothing was written: {why}", why=refusal))))
    return Plan(result)


def plan_path_changes(store: Store, folder: Path, new_folder: Path, folder_move: FolderMove) -> Iterator[Write]:
    """Replaces a project's path in the bytes of each generation, and checks that no other line has changed.

    Damaged bytes stay as they are. The newest log comes last, since a rerun goes by its header.
    """
    for log in generations(folder):
        old = files.slices(log.path, store.max_size, moves_to=new_folder / log.path.name)
        before, text = files.sha256(old), read_log(old, store.max_size)
        if not (changes := moved_lines(text.lines, folder_move)):
            continue
        new = substituted(old, changes, compressed=text.compressed, only_the_header=list(changes) == [text.lines[0]])
        wanted = (changes.get(line, line) for line in text.lines)
        if any(line != other for line, other in zip_longest(wanted, read_log(new, store.max_size).lines)):
            raise DoctorError(
                tr("{name} is too damaged to be moved; `doctor scan` says what to do first", name=log.path.name)
            )
        yield Write("log", new_folder / log.path.name, new, before)
