"""A log as the loop's patient, and the treatment of one with all the sessions that it may be split into."""

from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import count
from sessiondoctor._edit import editor
from sessiondoctor._edit.edits import Drop, Edit, Move, Rebuild, Replace, SetHeader, SplitOff, TakeOver
from sessiondoctor._edit.fork import fork
from sessiondoctor._formats.events import seq_key
from sessiondoctor._formats.format import Format
from sessiondoctor._language import tr, tr_later
from sessiondoctor._log import Log
from sessiondoctor._repair.audit import audit_file, audit_request, audit_rows
from sessiondoctor._repair.consent import Consent
from sessiondoctor._repair.loop import Treatment, treat
from sessiondoctor._repair.other_files import in_place_of, read_other
from sessiondoctor._repair.outcomes import Outcome
from sessiondoctor._repair.patient import BuiltFix
from sessiondoctor._results import Finding
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.registry import Inspection, inspections
from sessiondoctor._rules.shared.cure_marks import mark_for
from sessiondoctor._rules.shared.own_dsh import overruled
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._rules.views.log_file import LogFile
from sessiondoctor._store import files
from sessiondoctor._store.layout import BRANCH_MARK, is_link
from sessiondoctor._store.profiles import plugin_named
from sessiondoctor._words import sentences

LogEdit = Edit | LogFile  # what a cure of a log builds
_WHOLE_LOG = -1  # in place of a row
_OPAQUE_ROWS = tr_later(
    "The repair renumbers the log. If a plugin or a newer dsh keeps event numbers in its rows, those are not updated."
)
_NEW_STATE = tr_later("In a session that is split off, a goal is paused, and a plugin's preset becomes a safe one.")
_LINKED = tr_later("the log is a link, and the doctor changes nothing through one")
_UNLINK = tr_later("Put a copy of the file in the link's place, and scan again.")


class LogPatient(Struct, frozen=True, eq=False, dict=True):
    file: LogFile
    edited: Log | None = None  # once a cure has changed its rows
    branches: tuple[Log, ...] = ()
    has_shifted_unknown_rows: bool = False
    has_cured_a_shape: bool = False

    @classmethod
    def of(cls, log: Log, context: LogContext) -> "LogPatient":
        """As a later command would find it, had it been written."""
        return cls(LogFile.of(log, context))

    @classmethod
    def with_exam(cls, file: LogFile, exam: Exam) -> "LogPatient":
        """The exam was made while the file was read. It now gets the whole log."""
        log, patient = file.log(), cls(file)
        assert log is not None
        exam.log = log
        vars(patient)["exam"] = exam  # where `cached_property` keeps it
        return patient

    @property
    def context(self) -> LogContext:
        return self.file.context

    @property
    def target_format(self) -> Format:
        return self.context.target_format

    @cached_property
    def exam(self) -> Exam | None:
        log = self.edited or self.file.log()
        context = self.context._replace(is_edited=self.edited is not None, has_cured_a_shape=self.has_cured_a_shape)
        return Exam(log, context) if log else None

    def require_exam(self) -> Exam:
        """The exam of a log that is known to have a header."""
        assert self.exam is not None
        return self.exam

    def inspections(self) -> Iterator[Inspection[LogEdit]]:
        for stage, rule, faults in self._by_the_rules():
            yield Inspection(stage, rule, [overruled(rule, fault, self._kind_at(fault), self.file) for fault in faults])

    def _kind_at(self, fault: Fault[LogEdit]) -> str | None:
        return self.require_exam().kinds[fault.where] if isinstance(fault.where, int) else None

    def _by_the_rules(self) -> Iterator[Inspection[LogEdit]]:
        yield from inspections(stages.FILE, self.file)
        for stage in stages.OF_ROWS:
            yield from inspections(stage, self.require_exam())

    def key_of(self, fault: Fault[LogEdit]) -> Hashable:
        where = self.require_exam().log.line_number(fault.where) if isinstance(fault.where, int) else fault.where
        return where, fault.about

    def _seq_on_line(self, line_number: int) -> int | None:
        at = min(bisect_left(self.file.line_numbers, line_number, lo=1), len(self.file.lines) - 1)
        event = loads_object(self.file.lines[at]) or {}
        return count(event.get(seq_key(event.get("type"))))

    def located(self, finding: Finding, fault: Fault[LogEdit]) -> Finding:
        """In terms of the file as it was read, whatever has been cured since."""
        if finding.plugin and self.context.stored:
            finding = replace(finding, plugin=plugin_named(finding.plugin.name, self.context.stored.home))
        if not isinstance(fault.where, int):
            return finding
        line_number, turn = self.require_exam().log.line_number(fault.where), self.require_exam().turns.at(fault.where)
        return replace(finding, row=line_number, seq=self._seq_on_line(line_number), turn=turn.number if turn else None)

    def is_in_scope(self, fault: Fault[LogEdit]) -> bool:
        return True

    def touched_by(self, edits: Sequence[LogEdit]) -> set[Hashable]:
        touched: set[Hashable] = {edit.row for edit in edits if isinstance(edit, Replace | Drop | Move)}
        if any(isinstance(edit, LogFile | Rebuild | SetHeader | TakeOver | SplitOff) for edit in edits):
            touched.add(_WHOLE_LOG)
        return touched

    def after(self, cures: Sequence[BuiltFix[LogEdit]]) -> "LogPatient":
        edits = [edit for cure in cures for edit in cure.edits]
        match edits:
            case [LogFile() as file]:
                audit_file(self.file, file)
                return replace(self, file=file)
            case [TakeOver(path)]:
                return LogPatient(in_place_of(self.require_exam().log, path, self.context), branches=self.branches)
            case [SplitOff(path)]:
                other, branch = read_other(self.require_exam().log, path, self.context)
                own_file = replace(self.file, context=other.context)
                return replace(self, file=own_file, branches=(*self.branches, branch))
            case [Rebuild(log, branches)]:
                pass
            case _:
                of_rows = [edit for edit in edits if not isinstance(edit, LogFile)]
                log, branches = editor.apply(self.require_exam(), of_rows), ()
        exam = self.require_exam()
        shifts = bool(exam.unknown or exam.newer) and _renumbers(exam, log)
        faults = [fault for cure in cures for fault in cure.faults]
        cures_a_shape = self.has_cured_a_shape or any(fault.is_a_shape for fault in faults)
        cured = LogPatient(
            self.file, log, self.branches + branches, self.has_shifted_unknown_rows or shifts, cures_a_shape
        )
        audit_rows(exam, cured.require_exam(), branches, [fix for cure in cures for fix in cure.fixes])
        if _has_a_request(exam, faults):
            audit_request(exam, cured.require_exam())
        if mark := mark_for(exam, cured.require_exam(), cures[0].rule, faults):
            return replace(cured, edited=editor.apply(cured.require_exam(), [mark]))
        return cured


def _renumbers(before: Exam, after: Log) -> bool:
    """Rows that are only added at the end, or replaced where they stand, leave every seq as it was."""
    kept = zip(before.log.origins, after.origins, strict=False)
    return not before.dense or any(old != new for old, new in kept)


def _has_a_request(exam: Exam, faults: Sequence[Fault[LogEdit]]) -> bool:
    """A log that dsh does not open, or whose calls and results do not pair up, has none that could get worse."""
    is_refused = any(fault.impact and "open" in fault.impact.now for fault in faults)
    is_unpaired = exam.calls.unanswered or exam.calls.stray_results
    return exam.dense and not is_refused and not is_unpaired


def as_new_session(context: LogContext) -> LogContext:
    """The context of a session that is made from this one, beside it."""
    stored = context.stored and context.stored._replace(older=(), copies=(), subagents=(), relocation=None)
    return context._replace(stored=stored)


def title_of_copy(exam: Exam, label: str) -> str:
    """The label comes first, since the sidebar cuts a title short."""
    stored = exam.context.stored
    title = exam.ledger.title or (stored.cached_title(exam.log.header["id"]) if stored else None)
    return f"{label}: {title or 'Untitled'}"


def _with_advice(outcome: Outcome, advice: str) -> Outcome:
    finding = replace(outcome.finding, advice=sentences(outcome.finding.advice, advice))
    return replace(outcome, finding=finding)


def _as_fork(
    repaired: Treatment[LogPatient], branch: Log, label: str, consent: Consent
) -> tuple[Treatment[LogPatient], bool]:
    """The session, and whether its state had to change."""
    from sessiondoctor._repair.state import restorable_state, rows_for_a_fork  # which a scan mostly does without

    exam, header = repaired.patient.require_exam(), branch.header
    session_id = f"{header['id']}{BRANCH_MARK}{files.sha256(b''.join(branch.lines))[:8]}"
    own_rows = list(rows_for_a_fork(exam, restorable_state(exam)))
    log = fork(exam, session_id, header["createdAt"], title_of_copy(exam, label), own_rows)
    session = treat(LogPatient(repaired.patient.file, log), consent)
    session.applied[:0] = [outcome for outcome in repaired.applied if outcome not in session.applied]
    return session, bool(own_rows)


def as_sessions(whole: Treatment[LogPatient], consent: Consent) -> list[Treatment[LogPatient]]:
    """Repair each conversation that was split off, then make it a fork with an id and a title of its own."""
    context = as_new_session(whole.patient.context)
    waiting, sessions = list(whole.patient.branches), []
    while waiting:
        branch = waiting.pop(0)
        repaired = treat(LogPatient(replace(whole.patient.file, context=context), branch), consent, whole.gaps)
        waiting += repaired.patient.branches
        if repaired.obstacle:
            sessions.append(repaired)
            continue
        session, has_new_state = _as_fork(repaired, branch, f"Branch {len(sessions) + 2}", consent)
        sessions.append(session)
        if has_new_state and whole.applied and tr(_NEW_STATE) not in (whole.applied[-1].finding.advice or ""):
            whole.applied[-1] = _with_advice(whole.applied[-1], tr(_NEW_STATE))
    return sessions


def _without_any_cure(outcome: Outcome) -> Outcome:
    if outcome.finding.command != "fix":
        return outcome
    return replace(outcome, finding=replace(outcome.finding, advice=tr(_UNLINK))).withdrawn(tr(_LINKED))


def treat_log(patient: LogPatient, consent: Consent) -> Treatment[LogPatient]:
    treatment = treat(patient, consent)
    stored = patient.context.stored
    if stored and not stored.is_stray and not consent.migrating and is_link(stored.generation.found_at):
        return Treatment(patient, [], list(map(_without_any_cure, [*treatment.applied, *treatment.standing])))
    treatment.branches = as_sessions(treatment, consent)
    if treatment.patient.has_shifted_unknown_rows:
        treatment.applied[-1] = _with_advice(treatment.applied[-1], tr(_OPAQUE_ROWS))
    return treatment
