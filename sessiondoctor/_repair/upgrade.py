"""Migrates a log in memory: repair it, convert it, audit the conversion, and repair what only the new format minds."""

from msgspec import Struct, field
from msgspec.structs import replace

from sessiondoctor._codec.log_text import LogText
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats.format import Format
from sessiondoctor._language import tr
from sessiondoctor._log import Log
from sessiondoctor._repair.audit import audit_conversion
from sessiondoctor._repair.consent import Consent
from sessiondoctor._repair.logs import LogPatient, as_new_session, treat_log
from sessiondoctor._repair.loop import Treatment, treat
from sessiondoctor._repair.outcomes import Outcome
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._rules.views.log_file import LogFile


class Upgrade(Struct):
    before: Treatment[LogPatient]  # of the old log
    after: list[Treatment[LogPatient]] = field(default_factory=list)  # of the new one, then of each branch
    refusal: str | None = None

    @property
    def obstacles(self) -> list[Outcome]:
        treatments = (self.before, *self.before.branches, *self.after)
        return [outcome for treatment in treatments for outcome in treatment.problems if not outcome.outside_log]

    @property
    def succeeds(self) -> bool:
        return not self.refusal and not self.obstacles


def _without_place(outcome: Outcome) -> Outcome:
    """The new log has not been written: its lines mean nothing to a user, and only the upgrade suffers from it."""
    finding = replace(outcome.finding, row=None, seq=None)
    if outcome.is_problem:
        finding = replace(finding, breaks=("upgrade",))
    if finding.remedy == "fix":
        finding = replace(finding, remedy="migrate")
    return replace(outcome, finding=replace(finding, command="migrate" if finding.command else None))


def _converted(old: Exam, consent: Consent) -> Treatment[LogPatient]:
    from sessiondoctor._migrate.convert import convert  # which a healthy scan does without

    context, to = old.context, old.context.target_format
    children = context.stored.children() if context.stored and to.lists_every_subagent else []
    patient = LogPatient.of(convert(old, to, children), as_new_session(context)._replace(just_converted=True))
    audit_conversion(old, patient.require_exam())
    treatment = treat(patient, consent)
    treatment.applied = [_without_place(outcome) for outcome in treatment.applied]
    treatment.standing = [_without_place(outcome) for outcome in treatment.standing]
    return treatment


def upgrade(patient: LogPatient, allowed: frozenset[str]) -> Upgrade:
    """To the format that is the patient's target."""
    consent = Consent(allowed, migrating=True)
    result = Upgrade(treat_log(patient, consent))
    if not result.obstacles:
        try:
            result.after = [
                _converted(old.patient.require_exam(), consent) for old in (result.before, *result.before.branches)
            ]
        except CannotFix as refusal:
            result.refusal = str(refusal)
    return result


def convert_without_a_choice(text: LogText, context: LogContext, to: Format) -> Log:
    """Converts an older generation, for a cure that goes on from it. Raises CannotFix if that needs consent."""
    assert context.stored is not None
    context = context._replace(target_format=to, stored=context.stored._replace(older=(), copies=()))
    upgraded = upgrade(LogPatient(LogFile.of_text(text, context)), frozenset())
    if not upgraded.succeeds:
        reason = upgraded.refusal or tr("it has the fault {rule}", rule=upgraded.obstacles[0].rule.id)
        raise CannotFix(tr("the older log cannot be converted without a choice: {reason}", reason=reason))
    return upgraded.after[0].patient.require_exam().log
