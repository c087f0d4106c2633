from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats.format import V4
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HARMLESS, LOSES_HISTORY, NO_OPEN, Fault, Impact, or_else
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.views.exam import Exam


def _give_reason(event: Json) -> None:
    event["data"]["reason"] = {"kind": "interrupted"}


def _give_cause(event: Json) -> None:
    event["data"]["reason"]["reason"] = {"kind": "legacy"}  # what dsh's upgrade writes where the cause is unknown


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a `turn/end` whose reason is missing, or lacks the part that the web chat reads."""
    for row in exam.suspects:
        data = exam.current_event(row).get("data") if exam.kinds[row] == "turn/end" else None
        if not isinstance(data, dict):
            continue
        kind, refusal = dig(data, "reason", "kind"), exam.refused.get(row, HARMLESS)
        if not isinstance(kind, str):
            fix = Fix.safe(tr("Marked it as interrupted."), partial(mended, exam, row, _give_reason))
            harm = LOSES_HISTORY
            is_a_subagents = any(earlier < row for earlier in exam.of_kind("subagent/descriptor"))
            if data.get("reason") is None and is_a_subagents:  # from 0.2, the view of its timing reads the kind
                harm |= NO_OPEN if exam.format.checks_lifecycles else Impact(upgrade_to=V4)
            yield Fault(row, tr("the end of a turn gives no reason"), or_else(refusal, harm), fix)
        elif kind == "aborted" and dig(data, "reason", "reason") is None:
            # Only the client of 0.2 looks at the cause.
            harm = LOSES_HISTORY if exam.format.checks_lifecycles else Impact(upgrade_to=V4)
            fix = Fix.safe(tr("Marked the cause as unknown."), partial(mended, exam, row, _give_cause))
            yield Fault(row, tr("a turn was cancelled, but the log does not say by whom"), or_else(refusal, harm), fix)


RULE = Rule(
    id="turn-end-reason",
    stage=stages.ROWS,
    kind="safe",
    cause=(
        "A `turn/end` has no reason, or only half of one. A v0 reader refuses that. From v3 dsh goes on, but its web "
        "chat stops drawing there, and in 0.2 every chat can stay blank until a reload."
    ),
    fix_help="Uses `interrupted`, or marks the missing cause as unknown.",
    errors=("malformed pre-react-loop turn/end", "reason must be a JSON object"),
    check=check,
)
