from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import dig, string
from sessiondoctor._edit.edits import Edit, Replace, SetHeader
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, NO_SEND, NOTE, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import identifier

_SELECTED = "agent-preset/selected"


def _renamed(exam: Exam, old: str, new: str) -> Iterator[Edit]:
    if exam.log.header.get("agentPreset") == old:
        yield SetHeader(exam.log.header | {"agentPreset": new})
    for row in exam.of_kind(_SELECTED):
        if dig(event := exam.log.event(row), "data", "agentPreset") == old:
            yield Replace(row, event | {"data": {"agentPreset": new}})


def _is_gone(exam: Exam, name: str) -> bool:
    """An export may go on elsewhere, and nobody resumes a subagent by hand."""
    stored = exam.context.stored
    if stored is None or not stored.in_a_home or exam.log.header.get("origin") == "subagent":
        return False
    from sessiondoctor._store.presets import may_have_preset  # which most sessions do without

    return not may_have_preset(stored.home, name)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a session whose agent preset dsh has renamed, or that nothing installed for its home has."""
    selected = [dig(exam.log.event(row), "data", "agentPreset") for row in exam.of_kind(_SELECTED)[-1:]]
    name = string(selected[0] if selected else exam.log.header.get("agentPreset"))
    if name == "code" and not exam.format.has_code_preset:
        fix = Fix.safe(tr("Switched it to `ptc`."), partial(_renamed, exam, name, "ptc"))
        yield Fault(HEADER, tr("the session uses the preset `code`, which dsh now calls `ptc`"), NOTE, fix)
    elif name and _is_gone(exam, name):
        loses = tr("the tools and the instructions of that preset")
        fix = Fix.lossy(tr("Switched it to `standard`."), partial(_renamed, exam, name, "standard"), loses)
        detail = tr("its agent preset `{name}` is not installed, so every message fails", name=identifier(name))
        advice = tr("If you still have that preset, or the plugin that brought it, install it again instead.")
        yield Fault(HEADER, detail, NO_SEND, fix, advice, outside_log=True)


RULE = Rule(
    id="missing-preset",
    stage=stages.REQUEST,
    kind="opt-in",
    cause=(
        "The session's agent preset is gone: neither dsh, the home nor an installed plugin has it. For `code`, which "
        "dsh renamed, this is only a note."
    ),
    fix_help="Switches the session to `standard`, or from `code` to `ptc`. Before v3, `migrate` renames `code`.",
    loses="The tools and the instructions of that preset.",
    errors=("agent-presets: preset", "Unknown agent preset"),
    check=check,
    is_outside_history=True,
)
