"""Where the user's own dsh has been asked, its answer outranks what a rule predicts of it."""

from msgspec import structs

from sessiondoctor._formats.format import format_named, version_in
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.error_words import flattened
from sessiondoctor._rules.fault import LOSES_HISTORY, NOTE, Fault, Impact
from sessiondoctor._rules.fix import Built, Safety
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._rules.views.context import LogContext
from sessiondoctor._rules.views.dsh_answer import DshAnswer, Trial
from sessiondoctor._rules.views.log_file import LogFile
from sessiondoctor._words import identifier, listed

_OF_THE_READER = (stages.FILE, stages.NUMBERING, stages.ROWS, stages.STRUCTURE, stages.CALLS, stages.REFERENCES)
# Rows that are read by parts of dsh which are switched off while it is asked.
_READ_BY_OTHER_PLUGINS = ("agent-preset/", "approval/", "command/", "goal/", "llm/", "model/", "permission/")


def refused_for(rule: AnyRule, *answers: DshAnswer) -> bool:
    errors = (flattened(answer.refusal.error) for answer in answers if answer.refusal)
    return any(flattened(part) in error for error in errors for part in rule.errors)


def errors_on_opening(context: LogContext) -> list[str]:
    refusals = (answer.refusal for answer in context.dsh_answers if answer.refusal)
    return [refusal.error for refusal in refusals if refusal.trial <= Trial.OPEN]


def about_plugins(answer: DshAnswer) -> str:
    return tr(
        "dsh was asked without your plugins ({plugins}). If one of them owns what was refused, your dsh may take the "
        "session all the same: try that first.",
        plugins=listed(map(identifier, answer.plugins)),
    )


def _disproved_harms(rule: AnyRule, kind: str | None, answer: DshAnswer) -> set[str]:
    """For a dsh that took the session, and a fault in a row of this kind. It cannot speak for a provider."""
    if rule.is_beyond_the_probe or (rule.stage is stages.ROWS and str(kind).startswith(_READ_BY_OTHER_PLUGINS)):
        return set()
    if rule.stage in _OF_THE_READER:
        return {"list", "open", "upgrade"}
    return {"send", "upgrade"} if rule.fails_inside_dsh and answer.shapes is not None else set()


def _has_left_something_out(answer: DshAnswer, file: LogFile) -> bool:
    """dsh may take a session by dropping the log's tail in silence, or by opening an older log in its stead."""
    stored, own_format = file.context.stored, format_named(version_in(file.header))
    is_too_new = own_format is not None and not file.context.target_format.reads(own_format)
    has_fewer = any(answer.rows.get(kind, 0) < number for kind, number in file.rows_with_words.items())
    return has_fewer or bool(is_too_new and stored and stored.older)


def overruled(rule: AnyRule, fault: Fault[Built], kind: str | None, file: LogFile) -> Fault[Built]:
    """The fault, without the harms that dsh has not suffered. With none left it is a note, and nothing is given up."""
    answer = next((answer for answer in file.context.dsh_answers if answer.refusal is None), None)
    if answer is None or fault.impact is None:
        return fault
    disproved = _disproved_harms(rule, kind, answer)
    if disproved.isdisjoint(fault.impact.breaks(file.context.target_format)):
        return fault
    remaining = Impact(tuple(harm for harm in fault.impact.now if harm not in disproved))
    if _has_left_something_out(answer, file):
        remaining |= LOSES_HISTORY
    if remaining.now:
        return structs.replace(fault, impact=remaining)
    return structs.replace(
        fault,
        impact=NOTE,
        detail=tr("{detail}, but your dsh takes that", detail=fault.detail),
        advice=None,
        fix=fault.fix if fault.fix and fault.fix.safety is Safety.SAFE else None,
        is_overruled=True,
    )
