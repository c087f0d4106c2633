from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import dig
from sessiondoctor._edit.edits import Edit, Replace, SetHeader
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HEADER, NOTE, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.exam import Exam


def _renamed(exam: Exam, rows: list[int]) -> Iterator[Edit]:
    if exam.log.header.get("agentPreset") == "code":
        yield SetHeader(exam.log.header | {"agentPreset": "ptc"})
    for row in rows:
        yield Replace(row, exam.log.event(row) | {"data": {"agentPreset": "ptc"}})


def check(exam: Exam) -> Iterator[Fault]:
    """Finds the preset `code` in a format that has renamed it. Whether any other exists depends on the installation."""
    if exam.format.has_code_preset:
        return
    selections = exam.of_kind("agent-preset/selected")
    rows = [row for row in selections if dig(exam.log.event(row), "data", "agentPreset") == "code"]
    is_in_use = selections[-1] in rows if selections else exam.log.header.get("agentPreset") == "code"
    if is_in_use:
        fix = Fix.safe(tr("Switched it to `ptc`."), partial(_renamed, exam, rows))
        yield Fault(HEADER, tr("the session uses the preset `code`, which dsh now calls `ptc`"), NOTE, fix)


RULE = Rule(
    id="missing-preset",
    stage=stages.REQUEST,
    kind="note",
    cause=(
        "The session's agent preset is gone. The doctor can tell only for `code`, which dsh renamed; restore any other."
    ),
    fix_help="Rewrites `code` to `ptc`. Before v3, `migrate` does that.",
    errors=("agent-presets: preset", "Unknown agent preset"),
    check=check,
    is_outside_history=True,
)
