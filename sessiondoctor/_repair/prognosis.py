"""Says what each command would do, by doing it in memory. So what `scan` promises is what `fix` and `migrate` do.

First comes a plain `fix`. If that leaves problems, every opt-in cure is tried on the result, which also uncovers the
faults that others hide. If it leaves something to `migrate`, that is tried too.
"""

from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple

from msgspec import structs

from sessiondoctor._formats.format import MIGRATION_TARGETS, migration_target
from sessiondoctor._language import tr
from sessiondoctor._repair.consent import EVERYTHING, SAFE_CURES, Consent
from sessiondoctor._repair.logs import LogPatient, treat_log
from sessiondoctor._repair.loop import P, Treatment
from sessiondoctor._repair.outcomes import Outcome, needing
from sessiondoctor._repair.upgrade import upgrade
from sessiondoctor._results import Command, Finding
from sessiondoctor._rules.views.exam import Exam


def _with_branches(treatment: Treatment[P]) -> tuple[list[Outcome], list[Outcome]]:
    """A fault in the history that branches share is the same fault in each."""
    if not treatment.branches:
        return treatment.applied, treatment.standing
    everyone = (treatment, *treatment.branches)
    applied = {outcome.identity: outcome for each in everyone for outcome in each.applied}
    standing = {outcome.identity: outcome for each in everyone for outcome in each.standing}
    return list(applied.values()), list(standing.values())


def _asked(outcomes: Iterable[Outcome]) -> list[str]:
    return list(dict.fromkeys(outcome.rule.id for outcome in outcomes if outcome.was_asked))


def _waiting_for(outcomes: Iterable[Outcome], obstacle: Outcome) -> list[Outcome]:
    reason = tr("it cannot be written while the log has the fault {rule}", rule=obstacle.rule.id)
    return [outcome.withdrawn(reason) if outcome.finding.command else outcome for outcome in outcomes]


def _needing(outcomes: Iterable[Outcome], command: Command, rule_ids: list[str]) -> list[Outcome]:
    """Make the cures of one command wait for consent to these rules."""
    return [
        structs.replace(outcome, finding=needing(outcome.finding, rule_ids))
        if outcome.finding.command == command
        else outcome
        for outcome in outcomes
    ]


def _with_consent(full: Treatment[P]) -> list[Outcome]:
    """What only `--allow` brings about, each with the rules that must be named."""
    applied, standing = _with_branches(full)
    if full.obstacle:
        return _waiting_for([*applied, *standing], full.obstacle)
    in_the_way = _asked(outcome for outcome in applied if outcome.blocks)
    outcomes: list[Outcome] = []
    for outcome in applied:
        # A plain fix did not get to it, so even a safe cure waits for someone's consent.
        needed = in_the_way if in_the_way or outcome.was_asked else _asked(applied)
        outcomes.append(structs.replace(outcome, finding=needing(outcome.finding, needed)))
    return outcomes + _needing(standing, "fix", in_the_way)


class Prognosis(NamedTuple, Generic[P]):
    outcomes: list[Outcome]
    after_plain_fix: P
    after_every_cure: P


def foresee(patient: P, treat: Callable[[P, Consent], Treatment[P]]) -> Prognosis[P]:
    plain = treat(patient, SAFE_CURES)
    promised, rest = ([], patient) if plain.obstacle else (plain.applied, plain.patient)
    if all(problem.finding.command == "migrate" for problem in plain.problems):
        return Prognosis([*promised, *plain.standing], rest, rest)
    full = treat(rest, EVERYTHING)
    return Prognosis([*promised, *_with_consent(full)], rest, full.patient)


def _with_migration(patient: LogPatient, outcomes: list[Outcome]) -> list[Outcome]:
    if patient.target_format not in MIGRATION_TARGETS:
        context = patient.context._replace(target_format=migration_target(patient.target_format))
        patient = LogPatient(structs.replace(patient.file, context=context))
    trial = upgrade(patient, frozenset())
    if not trial.succeeds:
        trial = upgrade(patient, EVERYTHING.allowed)
    in_new_log = [outcome for treatment in trial.after for outcome in treatment.applied]
    if trial.succeeds:
        needed = _asked([*_with_branches(trial.before)[0], *in_new_log])
        reported = {outcome.rule for outcome in outcomes}
        unseen = (outcome for outcome in in_new_log if outcome.was_asked or outcome.rule not in reported)
        return _needing([*outcomes, *unseen], "migrate", needed)
    reason = trial.refusal or tr(
        "the log cannot be migrated while it has the fault {rule}", rule=trial.obstacles[0].rule.id
    )
    outcomes = [outcome.withdrawn(reason) if outcome.finding.command == "migrate" else outcome for outcome in outcomes]
    return outcomes + [
        problem for treatment in trial.after for problem in treatment.problems if not problem.outside_log
    ]


def may_fail_to_convert(patient: LogPatient) -> bool:
    """Rows as dsh writes them convert. Whether the others do, only the trial tells."""
    exam = patient.exam
    return bool(exam and exam.suspects and exam.format.upgrades_to(patient.target_format))


def predicts_a_refusal(findings: Iterable[Finding]) -> bool:
    """By dsh, or by a provider."""
    return any(harm != "history" for finding in findings for harm in finding.breaks)


def after_every_cure(patient: LogPatient) -> Exam | None:
    """Migrated, if a cure needs that. None if a fault is left for which the session would still be refused."""
    treatment = treat_log(patient, EVERYTHING)
    if any(problem.finding.command == "migrate" for problem in treatment.problems):
        trial = upgrade(patient, EVERYTHING.allowed) if patient.target_format in MIGRATION_TARGETS else None
        if trial is None or not trial.succeeds:
            return None
        treatment = trial.after[0]
    if treatment.obstacle or predicts_a_refusal(problem.finding for problem in treatment.problems):
        return None
    return treatment.patient.exam


def _needs_a_trial(outcomes: list[Outcome], cured: LogPatient) -> bool:
    """Most logs of an old home have one routine fault, and converting each would take most of a scan."""
    problems = [outcome for outcome in outcomes if outcome.is_problem]
    if problems and all(problem.is_routine for problem in problems):
        return False
    is_left_to_migrate = any(outcome.finding.command == "migrate" for outcome in outcomes)
    return is_left_to_migrate or (all(each.finding.command for each in problems) and may_fail_to_convert(cured))


def diagnose(patient: LogPatient, *, to_migrate: bool = False) -> tuple[tuple[Finding, ...], Exam | None]:
    """All that is wrong with a log, problems first, and the best reading of it."""
    outcomes, _, cured = foresee(patient, treat_log)
    if to_migrate or _needs_a_trial(outcomes, cured):
        outcomes = _with_migration(patient, outcomes)
    # What a cure would leave behind in its turn, and is usual in sound logs, is no news beside the problem.
    faulty_turns = {outcome.finding.turn for outcome in outcomes if outcome.is_problem} - {None}
    findings = [each.finding for each in outcomes if not (each.finding.is_minor and each.finding.turn in faulty_turns)]
    findings.sort(key=lambda finding: (finding.severity == "note", finding.row is None, finding.row))
    return tuple(findings), cured.exam
