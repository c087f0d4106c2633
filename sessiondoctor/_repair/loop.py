"""The one repair loop: check, cure the earliest rule that may run, audit, and start again. It touches no file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from sessiondoctor._errors import EXTERNAL, CannotFix, bug_report
from sessiondoctor._language import tr, tr_later
from sessiondoctor._repair.consent import NOTHING, Consent, must_be_asked
from sessiondoctor._repair.outcomes import Outcome, finding_of
from sessiondoctor._repair.patient import BuiltFix, Patient
from sessiondoctor._results import Consequence
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault, StoreEntry
from sessiondoctor._rules.fix import Build
from sessiondoctor._rules.gaps import Gap, Gaps
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._rules.stages import AnyStage
from sessiondoctor._store.workspaces import StoreStep

_TRIES_PER_FAULT = 4
_ENDLESS = tr_later("the fault came back each time it was repaired")
_WORSE_OFF = tr_later("dsh would handle the changed log worse than the present one")
# While a fault of these stages blocks, nothing is written: a newer dsh could take the log and drop its tail in silence.
_BEFORE_ANY_WRITE = (stages.FILE, stages.NUMBERING)

# Python cannot tie a type variable's bound to another. The loop only hands a patient's edits back to it.
P = TypeVar("P", bound=Patient[Any])
_Result = TypeVar("_Result")
_Key = tuple[AnyRule, Hashable]  # a fault, from one round to the next


class Treatment(Struct, Generic[P]):
    patient: P  # with the cures applied
    applied: list[Outcome]
    standing: list[Outcome]
    gaps: dict[Gap, AnyRule] = field(default_factory=dict)
    branches: list["Treatment[P]"] = field(default_factory=list)  # the new sessions that were split off

    @property
    def obstacle(self) -> Outcome | None:
        """The fault, if any, that keeps the cures from being written."""
        standing = (outcome for treatment in (self, *self.branches) for outcome in treatment.standing)
        return next((outcome for outcome in standing if outcome.prevents_writing), None)

    @property
    def problems(self) -> list[Outcome]:
        return [outcome for outcome in self.standing if outcome.is_problem]


class _StartOver(Exception):
    """A cure that has already been applied was withdrawn."""


def _attempt(work: Callable[[], _Result]) -> _Result | str:
    """The result, or why there is none."""
    try:
        return work()
    except CannotFix as refusal:
        return str(refusal)
    except EXTERNAL:
        raise
    except Exception as error:
        return bug_report(error)


class _Pass(Generic[P]):
    """One pass from the untouched patient to the last cure."""

    def __init__(self, patient: P, consent: Consent, gaps: dict[Gap, AnyRule], withdrawn: dict[_Key, str]) -> None:
        self._patient = patient
        self._consent = consent
        self._gaps = Gaps(gaps)
        self._withdrawn = withdrawn
        self._applied: dict[object, Outcome] = {}
        self.tries: Counter[_Key] = Counter()

    def run(self) -> Treatment[P]:
        while (left := self._round()) is None:
            pass
        standing = []
        seen: Counter[_Key] = Counter()
        for stage, rule, fault in left:
            outcome = self._described(stage, rule, fault, seen)
            if self._may_run(rule, fault) and fault.fix and fault.fix.build is None:
                self._record(outcome, fault, ())  # the conversion that follows is its cure
            else:
                standing.append(self._unresolved(outcome, fault))
        return Treatment(self._patient, list(self._applied.values()), standing, self._gaps.causes)

    def _round(self) -> list[tuple[AnyStage, AnyRule, Fault[object]]] | None:
        """The faults that stand, or None if a cure was tried and everything must be checked again."""
        left: list[tuple[AnyStage, AnyRule, Fault[object]]] = []
        for stage, rule, found in self._patient.inspections():
            faults = [fault for fault in found if self._counts(rule, fault)]
            if not faults:
                continue
            if ready := self._ready(rule, faults):
                self._cure(stage, rule, ready)
                return None
            left += ((stage, rule, fault) for fault in faults)
            if any(fault.blocks for fault in faults):
                return left
        return left

    def _counts(self, rule: AnyRule, fault: Fault[object]) -> bool:
        if fault.is_a_first_try and (fault.fix is None or self._key(rule, fault) in self._withdrawn):
            return False
        if fault.needs_a_cause and self._cause_of(fault) is None:
            return False
        return fault.impact is None or bool(fault.impact.breaks(self._patient.target_format))

    def _key(self, rule: AnyRule, fault: Fault[object]) -> _Key:
        return rule, self._patient.key_of(fault)

    def _cause_of(self, fault: Fault[object]) -> AnyRule | None:
        return self._gaps.cause_of(fault.missing) if fault.missing else None

    def _may_run(self, rule: AnyRule, fault: Fault[object]) -> bool:
        if self._key(rule, fault) in self._withdrawn or not self._patient.is_in_scope(fault):
            return False
        return self._consent.covers(rule, fault, self._cause_of(fault))

    def _ready(self, rule: AnyRule, faults: list[Fault[object]]) -> dict[Build[object], list[Fault[object]]]:
        """A fix that several faults share runs only if it may for each of them."""
        sharing: dict[Build[object], list[Fault[object]]] = defaultdict(list)
        for fault in faults:
            if fault.fix and fault.fix.build:
                sharing[fault.fix.build].append(fault)
        return {build: group for build, group in sharing.items() if all(self._may_run(rule, fault) for fault in group)}

    def _withdraw(self, rule: AnyRule, faults: Iterable[Fault[object]], reason: str) -> None:
        self._withdrawn.update({self._key(rule, fault): reason for fault in faults})

    def _built(self, rule: AnyRule, ready: dict[Build[object], list[Fault[object]]]) -> list[BuiltFix[object]]:
        cures: list[BuiltFix[object]] = []
        taken: set[Hashable] = set()
        for build, faults in ready.items():
            edits = _attempt(partial(_edits_of, build))
            if isinstance(edits, str):
                self._withdraw(rule, faults, edits)
            elif taken.isdisjoint(touched := self._patient.touched_by(edits)):  # or the next round sees what is left
                taken |= touched
                cures.append(BuiltFix(rule, faults, edits))
        return cures

    def _cure(self, stage: AnyStage, rule: AnyRule, ready: dict[Build[object], list[Fault[object]]]) -> None:
        cures = self._built(rule, ready)
        if not cures:
            return
        result = _attempt(partial(self._patient.after, cures))
        if isinstance(result, str):
            if self._withdraw_failing(rule, cures, result):
                return
            cures = cures[:1]  # each works alone
            result = self._patient.after(cures)
        keys = {self._key(rule, fault) for cure in cures for fault in cure.faults}
        self.tries.update(keys)
        if endless := [key for key in keys if self.tries[key] > _TRIES_PER_FAULT]:
            self._withdrawn.update(dict.fromkeys(endless, tr(_ENDLESS)))
            raise _StartOver
        seen: Counter[_Key] = Counter()
        for cure in cures:
            for fault in cure.faults:
                self._record(self._described(stage, rule, fault, seen), fault, cure.edits)
        self._patient = result

    def _withdraw_failing(self, rule: AnyRule, cures: list[BuiltFix[object]], reason: str) -> bool:
        """Halve cures that fail together until those to blame are found. False if none fails alone."""
        if len(cures) == 1:
            self._withdraw(rule, cures[0].faults, reason)
            return True
        found_one = False
        for half in cures[: len(cures) // 2], cures[len(cures) // 2 :]:
            result = _attempt(partial(self._patient.after, half))
            if isinstance(result, str) and self._withdraw_failing(rule, half, result):
                found_one = True
        return found_one

    def _described(self, stage: AnyStage, rule: AnyRule, fault: Fault[object], seen: Counter[_Key]) -> Outcome:
        """`seen` counts the faults of this round by their keys, since one row may have several of a kind."""
        key = self._key(rule, fault)
        seen[key] += 1
        return Outcome(
            rule=rule,
            finding=self._patient.located(finding_of(rule, fault, self._patient.target_format), fault),
            identity=(key, seen[key]),
            entry=fault.where if isinstance(fault.where, StoreEntry) else None,
            blocks=fault.blocks,
            prevents_writing=fault.blocks and stage in _BEFORE_ANY_WRITE,
            outside_log=fault.outside_log,
            is_routine=fault.is_routine,
        )

    def _record(self, outcome: Outcome, fault: Fault[object], edits: Sequence[object]) -> None:
        assert fault.fix is not None
        finding, cause = outcome.finding, self._cause_of(fault)
        if cause is not None:
            finding = replace(finding, caused_by=cause.id, allow=())
            if not self._consent.migrating:
                finding = replace(finding, remedy="fix" if cause.kind == "safe" else "opt-in", command="fix")
        steps = tuple(edit for edit in edits if isinstance(edit, StoreStep))
        applied = replace(outcome, finding=finding, was_asked=must_be_asked(fault, cause), steps=steps)
        # A cure of a log that takes two rounds is reported once. Every step on a store must be carried out.
        self._applied.setdefault((outcome.identity, steps), applied)
        for gap in fault.fix.gaps:
            self._gaps.add(gap, cause or outcome.rule)

    def _unresolved(self, outcome: Outcome, fault: Fault[object]) -> Outcome:
        reason = self._withdrawn.get(self._key(outcome.rule, fault))
        return outcome.withdrawn(reason) if fault.fix and reason else outcome


def _edits_of(build: Build[object]) -> list[object]:
    return list(build())


def _harms(treatment: Treatment[P]) -> set[Consequence]:
    return {harm for outcome in treatment.standing for harm in outcome.finding.breaks}


def _leaves_dsh_worse_off(patient: P, treatment: Treatment[P]) -> bool:
    after = _harms(treatment)
    if not treatment.applied or treatment.obstacle or after.isdisjoint({"open", "send"}):
        return False
    before = _harms(_Pass(patient, NOTHING, {}, {}).run())
    return "open" not in before and ("open" in after or ("send" in after and "send" not in before))


def _converged(
    patient: P, consent: Consent, gaps: dict[Gap, AnyRule], withdrawn: dict[_Key, str]
) -> tuple[Treatment[P], list[_Key]]:
    while True:
        attempt = _Pass(patient, consent, gaps, withdrawn)
        with suppress(_StartOver):
            return attempt.run(), list(attempt.tries)


def treat(patient: P, consent: Consent, gaps: dict[Gap, AnyRule] | None = None) -> Treatment[P]:
    """`gaps` are those that cures have already left in it."""
    gaps = gaps or {}
    withdrawn: dict[_Key, str] = {}
    while True:
        treatment, tried = _converged(patient, consent, gaps, withdrawn)
        if not _leaves_dsh_worse_off(patient, treatment):
            return treatment
        # Do without one rule if that is enough, and otherwise without all that ran.
        for rule in dict.fromkeys(rule for rule, _ in reversed(tried)):
            without = withdrawn | {key: tr(_WORSE_OFF) for key in tried if key[0] is rule}
            treatment, _ = _converged(patient, consent, gaps, without)
            if not _leaves_dsh_worse_off(patient, treatment):
                return treatment
        withdrawn |= dict.fromkeys(tried, tr(_WORSE_OFF))
