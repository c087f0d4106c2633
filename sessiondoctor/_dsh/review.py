"""Has the user's own dsh check the doctor's findings, and each log before it is written."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from sessiondoctor._codec.slices import Slices
from sessiondoctor._dsh.copies import Copy, copy_of, copy_of_new
from sessiondoctor._dsh.own_dsh import OwnDsh
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.directories import is_foreign
from sessiondoctor._language import tr, tr_later
from sessiondoctor._repair.logs import LogPatient
from sessiondoctor._repair.outcomes import finding_of, without_its_cure
from sessiondoctor._repair.prognosis import after_every_cure, predicts_a_refusal
from sessiondoctor._results import Finding, SessionResult, failed
from sessiondoctor._rules import notices
from sessiondoctor._rules.fault import Fault, Impact
from sessiondoctor._rules.file import foreign_workspace, missing_workspace
from sessiondoctor._rules.rows import unknown_event
from sessiondoctor._rules.shared.own_dsh import about_plugins, refused_for
from sessiondoctor._rules.views.dsh_answer import DshAnswer, Refusal, Trial
from sessiondoctor._store import files
from sessiondoctor._store.layout import log_name
from sessiondoctor._store.plan import NewSession, Plan
from sessiondoctor._store.profiles import plugins_in
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Write
from sessiondoctor._words import sentences

_MOST_REASONS = 3  # dsh names one at a time, and may be too old in several ways


_WHAT_FAILS = {
    Trial.LIST: tr_later("your dsh cannot list its sessions while this one is there: {error}"),
    Trial.OPEN: tr_later("your dsh does not open the session: {error}"),
    Trial.VIEWS: tr_later("your dsh cannot compute the views of the chat: {error}"),
    Trial.REQUEST: tr_later("your dsh cannot build the next request: {error}"),
    Trial.PAIRING: tr_later("your dsh builds a request that no provider takes: {error}"),
    Trial.REOPEN: tr_later("your dsh runs one turn, and then no longer opens the session: {error}"),
}


def _in_words(refusal: Refusal) -> str:
    return tr(_WHAT_FAILS[refusal.trial], error=refusal.error)


def _refused(refusal: Refusal) -> Finding:
    return finding_of(notices.REFUSED_BY_DSH, Fault(None, _in_words(refusal), Impact(refusal.breaks)))


def _with_answer(result: SessionResult, answer: DshAnswer, *, is_explained: bool) -> SessionResult:
    """Adds what dsh said to the result. `is_explained` if the rules' own findings account for a refusal."""
    if answer.refusal is None:
        return result
    findings = list(result.findings)
    if not is_explained:
        findings.append(_refused(answer.refusal))
    elif result.health != "stuck":  # what a rule foresees for after an upgrade is so now
        harms = answer.refusal.breaks
        findings = [replace(each, breaks=(*harms, *each.breaks)) if each.breaks else each for each in findings]
    for at, finding in enumerate(findings):
        may_be_a_plugins = finding.rule in (notices.REFUSED_BY_DSH.id, unknown_event.RULE.id)
        if answer.refusal.trial <= Trial.VIEWS and answer.plugins and may_be_a_plugins:
            findings[at] = replace(finding, advice=sentences(about_plugins(answer), finding.advice))
    return replace(result, findings=tuple(sorted(findings, key=lambda finding: finding.severity == "note")))


def _as_it_bears_on(source: Source, answer: DshAnswer) -> DshAnswer:
    if source.stored is None and refused_for(foreign_workspace.RULE, answer):
        raise DoctorError(tr("dsh on this system cannot judge a log from Windows; import it with --workspace first"))
    if source.stored is None and refused_for(missing_workspace.RULE, answer):
        return DshAnswer()  # an export is not meant to go on in its folder
    return answer._replace(plugins=plugins_in(source.stored.home)) if source.stored and answer.refusal else answer


def _why_not_to_write(before: DshAnswer, after: DshAnswer, *, may_stay_refused: bool) -> str | None:
    if after.refusal and (after.is_worse_than(before) or not may_stay_refused):
        return tr("after it {refusal}", refusal=_in_words(after.refusal))
    # A cure that brings history back may bring any shape with it.
    if after.shapes and before.shapes is not None and after.rows.get("user/message") == before.rows.get("user/message"):
        for words in sorted(after.shapes - before.shapes):
            return tr("it would add {shape}, which some servers refuse", shape=tr(words))
    return None


class _Consultation:
    """The questions to dsh about one session. Its source collects dsh's answers, which some rules need."""

    def __init__(self, reviewer: "Reviewer", source: Source, copy: Copy) -> None:
        self._reviewer, self._dsh, self._source, self._copy = reviewer, reviewer.dsh, source, copy
        self._answers: dict[str, DshAnswer] = {}

    @cached_property
    def _before(self) -> DshAnswer:
        if not self._copy.logs:
            return DshAnswer(Refusal(Trial.LIST, tr("the log is not where dsh looks for it")))
        return _as_it_bears_on(self._source, self._dsh.answer_to(self._copy))

    def _answer_with(self, name: str, data: Slices) -> DshAnswer:
        digest = files.sha256(data)
        if digest not in self._answers:
            self._answers[digest] = _as_it_bears_on(self._source, self._dsh.answer_to(self._copy.with_log(name, data)))
        return self._answers[digest]

    def _after(self, write: Write) -> DshAnswer:
        return self._answer_with(write.path.name if self._source.stored else next(iter(self._copy.logs)), write.data)

    def _after_every_cure(self) -> DshAnswer | None:
        """None if a fault that no cure mends is reason enough for a refusal."""
        patient, compressed = self._reviewer.read(self._source), self._copy.compressed
        cured = after_every_cure(patient)
        if cured is None:
            return None
        if cured is patient.exam and self._copy.logs:
            return self._before
        return self._answer_with(log_name(cured.format.number, compressed), cured.log.encode(compressed=compressed))

    def _unexplained(self) -> DshAnswer | None:
        """The refusal that outlasts every cure. Rules that only dsh's own error reveals are told it first."""
        told: list[DshAnswer] = []
        while (lasting := self._after_every_cure()) and lasting.refusal:
            if any(lasting.refusal == earlier.refusal for earlier in told) or len(told) == _MOST_REASONS:
                return lasting
            told.append(lasting)
            self._source = self._source._replace(dsh_answers=tuple(told))
        return None

    def _as_a_scan_finds_it(self, why_withdrawn: str) -> SessionResult:
        result = self._reviewer.scan(self._source).result
        findings = (without_its_cure(each, why_withdrawn) if each.command else each for each in result.findings)
        return replace(result, findings=tuple(findings))

    def _withdrawn(self, why: str) -> Plan:
        result = _with_answer(self._as_a_scan_finds_it(why), self._before, is_explained=True)
        is_said = any(finding.withdrawn for finding in result.problems)
        return Plan(result if is_said else failed(result, DoctorError(tr("nothing was written: {why}", why=why))))

    def _with_write(self, plan: Plan, write: Write, unexplained: DshAnswer | None) -> Plan:
        after = self._after(write)
        is_explained = not unexplained and predicts_a_refusal(plan.result.findings)
        mends_the_list = self._before.refusal is not None and self._before.refusal.trial is Trial.LIST
        why = _why_not_to_write(self._before, after, may_stay_refused=is_explained or mends_the_list)
        for new in plan.new_sessions:
            why = why or self._reviewer.review_new_session(new, self._source).why_not_written
        if why:
            return self._withdrawn(why)
        result = _with_answer(plan.result, after, is_explained=is_explained)
        if after.refusal:
            result = replace(result, outcome="partly-repaired" if result.outcome == "repaired" else "converted")
        return replace(plan, result=result)

    def add_answers(self) -> Source:
        if self._before.refusal is None:
            return self._source._replace(dsh_answers=(self._before,))
        self._unexplained()
        return self._source

    def review(self, plan: Plan, plan_again: Callable[[Source], Plan]) -> Plan:
        before, original, unexplained = self._before, self._source, None
        if before.refusal is None:
            if predicts_a_refusal((*plan.result.findings, *plan.result.cured)):
                self._source = original._replace(dsh_answers=(before,))
        elif not plan.log_write or self._after(plan.log_write).refusal:
            unexplained = self._unexplained()
        if self._source is not original:
            plan = plan_again(self._source)
        if plan.result.error:
            return plan
        if unexplained and before.refusal and before.refusal.trial is not Trial.LIST:
            result = self._as_a_scan_finds_it(tr("your dsh would still refuse the session"))
            return Plan(_with_answer(result, unexplained, is_explained=False))
        if plan.log_write:
            return self._with_write(plan, plan.log_write, unexplained)
        return Plan(_with_answer(plan.result, unexplained or before, is_explained=not unexplained))


class Reviewer(NamedTuple):
    dsh: OwnDsh
    max_size: int
    scan: Callable[[Source], Plan]  # by the rules alone
    read: Callable[[Source], LogPatient]

    def review_plan(self, plan: Plan, source: Source, plan_again: Callable[[Source], Plan]) -> Plan:
        """Shows dsh the session and the log that the plan would write. Returns the plan that stands after that."""
        try:
            copy = None if plan.result.error else copy_of(source, plan.result, self.max_size)
            if copy is None:
                return plan
            copy = copy.with_images(
                step for step in plan.steps if isinstance(step, Write) and step.role == "attachment"
            )
            copy = replace(copy, is_in_doubt=bool(plan.steps or plan.result.problems))
            return _Consultation(self, source, copy).review(plan, plan_again)
        except Exception as error:  # one bad session never stops the others
            return Plan(failed(self.scan(source).result if plan.steps else plan.result, error))

    def add_answers(self, source: Source) -> Source:
        """Asks dsh about the source, and returns it with those answers that the rules must know."""
        result = self.scan(source).result
        copy = None if result.error else copy_of(source, result, self.max_size)
        if copy is None or (result.workspace and is_foreign(result.workspace)):
            return source
        return _Consultation(self, source, copy).add_answers()

    def review_new_session(self, new: NewSession, source: Source) -> NewSession:
        """Has dsh check a new session, which is made from the source, before it is written."""
        answer = self.dsh.answer_to(copy_of_new(source, new.result, new.write, self.max_size))
        if refused_for(missing_workspace.RULE, answer):
            return new  # its note says so, and `move` mends it
        is_explained = predicts_a_refusal(new.result.findings)
        why = _in_words(answer.refusal) if answer.refusal and not is_explained else None
        return new._replace(result=_with_answer(new.result, answer, is_explained=is_explained), why_not_written=why)
