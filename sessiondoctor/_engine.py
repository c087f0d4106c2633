"""Examines a log and cures it, one rule a round, until no more can be done. Nothing here touches a file."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sessiondoctor import _edit
from sessiondoctor._conservation import first_loss
from sessiondoctor._edit import Drop, Edit, EditRefused, Move, Rebuild, Replace
from sessiondoctor._log import MALFORMED, Log
from sessiondoctor._results import Finding, Remedy
from sessiondoctor._rules.container import open_log
from sessiondoctor._rules.exam import Exam, Surroundings
from sessiondoctor._rules.issue import FOLLOW_UPS, Issue
from sessiondoctor._rules.order import CHECKS, NUMBERING

_ROUNDS = 300
_TRIES_PER_FAULT = 4
_OPAQUE_ROWS = "The repair renumbers the log; a seq that a plugin keeps inside its own rows cannot follow."
_Fault = tuple[str, int | None]  # a rule and a line


class Consent(NamedTuple):
    """Which cures may run. `all` covers every opt-in cure of a problem, but no note's."""

    allowed: frozenset[str] = frozenset()
    migrating: bool = False

    def covers(self, issue: Issue, unlocked: Collection[str]) -> bool:
        if issue.edits is None:
            return False
        if issue.impact is None:
            return issue.rule in self.allowed
        if issue.rule in unlocked:
            return True
        return self.migrating if issue.migrate else not issue.loses or bool({issue.rule, "all"} & self.allowed)


EVERYTHING = Consent(frozenset({"all"}))


@dataclass
class Treatment:
    original: Log | None
    exam: Exam | None = None  # of the log as it is after the cures
    cured: list[Finding] = field(default_factory=list)
    standing: list[Finding] = field(default_factory=list)
    branches: list[Log] = field(default_factory=list)

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.standing if finding.severity == "problem"]


class _Failed(Exception):
    """These cures do not work on this log. The treatment starts over without them."""

    def __init__(self, *faults: _Fault) -> None:
        self.faults = faults


def _remedy(issue: Issue) -> Remedy:
    if issue.migrate:
        return "migrate"
    if issue.edits is None:
        return "manual"
    return "opt-in" if issue.loses or issue.impact is None else "fix"


def finding_of(issue: Issue, target: int) -> Finding:
    remedy = _remedy(issue)
    return Finding(
        rule=issue.rule,
        detail=issue.detail,
        severity="note" if issue.impact is None else "problem",
        breaks=issue.impact.breaks(target) if issue.impact else (),
        remedy=remedy,
        row=issue.line,
        cure=None if remedy == "manual" else issue.cure,
        loses=None if remedy == "manual" else issue.loses,
        advice=issue.advice,
        quote=issue.quote,
    )


class _Course:
    """One try at curing a log."""

    def __init__(self, first: Exam, consent: Consent | None, unlocked: set[str], banned: set[_Fault]) -> None:
        self.first, self.exam = first, first
        self.consent, self.unlocked, self.banned = consent, set(unlocked), banned
        self.cured: dict[_Fault, Finding] = {}
        self.tries: Counter[_Fault] = Counter()
        self.culprits: dict[int, _Fault] = {}  # for each line that a cure touched, the last to do so
        self.excused: set[int] = set()
        self.branches: list[Log] = []
        self.standing: list[Finding] = []
        self.writable = True

    def _fault(self, issue: Issue) -> _Fault:
        return issue.rule, issue.line if issue.row is None else abs(self.exam.log.origins[issue.row])

    def _finding(self, issue: Issue) -> Finding:
        finding = finding_of(issue, self.exam.around.target)
        if issue.row is None:
            return finding
        line = abs(self.exam.log.origins[issue.row])
        seqs = self.first.seqs
        seq = seqs[min(bisect_left(self.first.log.origins, line, key=abs), len(seqs) - 1)] if seqs else -1
        turn = self.exam.turns.at(issue.row)
        return replace(finding, row=line, seq=seq if seq >= 0 else None, turn=turn.number if turn else None)

    def run(self) -> None:
        for _ in range(_ROUNDS):
            if not self._round():
                return
        raise _Failed(*self.tries)

    def _round(self) -> bool:
        self.standing = []
        target = self.exam.around.target
        for check in CHECKS:
            issues = [issue for issue in check(self.exam) if issue.impact is None or issue.impact.breaks(target)]
            for issue in issues:
                if self._fault(issue) in self.banned:
                    issue.edits = None
            if ready := [issue for issue in issues if self.consent and self.consent.covers(issue, self.unlocked)]:
                self._cure(ready)
                return True
            self.standing += map(self._finding, issues)
            if any(issue.blocks for issue in issues):
                self.writable = check not in NUMBERING
                break
        return False

    def _cure(self, issues: list[Issue]) -> None:
        edits: list[Edit] = []
        taken: set[int] = set()
        faults = []
        for issue in issues:
            fault = self._fault(issue)
            try:
                own = list(issue.edits or ())
            except (EditRefused, *MALFORMED):
                raise _Failed(fault) from None
            rows = {edit.row for edit in own if isinstance(edit, Replace | Drop | Move)}
            if rows & taken:
                continue  # the next round sees what is left of it
            taken |= rows
            edits += own
            faults.append(fault)
            self._record(issue, fault, {self.exam.log.origins[row] for row in rows})
        self.tries.update(set(faults))
        if endless := [fault for fault in faults if self.tries[fault] > _TRIES_PER_FAULT]:
            raise _Failed(*endless)
        try:
            self.exam = Exam(self._applied(edits), self.exam.around)
        except (EditRefused, *MALFORMED):
            raise _Failed(*faults) from None

    def _record(self, issue: Issue, fault: _Fault, lines: set[int]) -> None:
        # What a lossy cure leaves to be tidied up is part of that cure, not a fault of its own.
        if issue.rule not in self.unlocked & FOLLOW_UPS:
            self.cured.setdefault(fault, self._finding(issue))
        self.culprits.update(dict.fromkeys(lines, fault))
        if issue.loses or issue.impact is None:
            self.excused |= lines
        self.unlocked |= issue.unlocks

    def _applied(self, edits: list[Edit]) -> Log:
        if edits and isinstance(edits[0], Rebuild):
            self.branches += filter(None, [edits[0].branch])
            return edits[0].log
        return _edit.apply(self.exam, edits)

    def audit(self, original_faults: list[Finding]) -> None:
        """Refuse a result that lost text without saying so, or that dsh opens less well than the original."""
        lost = first_loss(self.first.log, [self.exam.log, *self.branches], self.excused)
        if lost is not None:
            raise _Failed(*([self.culprits[lost]] if lost in self.culprits else self.tries))
        before, after = (
            {harm for fault in faults for harm in fault.breaks} for faults in (original_faults, self.standing)
        )
        if "open" in after - before or ("send" in after - before and "open" not in before):
            raise _Failed(*self.tries)


def _uncured(exam: Exam) -> list[Finding]:
    course = _Course(exam, None, set(), set())
    course.run()
    return course.standing


def treat(log: Log, around: Surroundings, consent: Consent, unlocked: frozenset[str] = frozenset()) -> Treatment:
    first = Exam(log, around)
    banned: set[_Fault] = set()
    while True:
        course = _Course(first, consent, set(unlocked), banned)
        try:
            course.run()
            if course.tries and course.writable:
                still_stuck = any({"open", "send"} & set(finding.breaks) for finding in course.standing)
                course.audit(_uncured(first) if still_stuck else [])
        except _Failed as failure:
            banned.update(failure.faults)
            continue
        cured = list(course.cured.values())
        if not course.writable:
            return Treatment(log, first, [], course.standing)
        if cured and first.unknown and course.exam.events != first.events:
            cured[-1] = replace(cured[-1], advice=" ".join(filter(None, [cured[-1].advice, _OPAQUE_ROWS])))
        return Treatment(log, course.exam, cured, course.standing, course.branches)


def treat_file(blob: bytes, around: Surroundings, consent: Consent, max_size: int) -> Treatment:
    return treat_opened(*open_log(blob, around, max_size), around, consent)


def treat_opened(log: Log | None, issues: list[Issue], around: Surroundings, consent: Consent) -> Treatment:
    outer = [finding_of(issue, around.target) for issue in issues]
    if log is None:
        return Treatment(None, standing=[replace(finding, remedy="manual", cure=None, loses=None) for finding in outer])
    unlocked: frozenset[str] = frozenset()
    for issue in issues:
        if not consent.covers(issue, unlocked):
            return Treatment(log, Exam(log, around), standing=outer)
        unlocked |= issue.unlocks
    treatment = treat(log, around, consent, unlocked)
    if treatment.exam and (treatment.exam.bad_lines or not treatment.exam.dense):
        treatment.standing[:0] = outer
    else:
        treatment.cured[:0] = outer
    return treatment
