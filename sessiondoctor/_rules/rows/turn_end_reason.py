from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._rules.draft import mended
from sessiondoctor._rules.exam import Exam
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule, Stage


def _give_reason(event: Json) -> None:
    event["data"]["reason"] = {"kind": "interrupted"}


def check(exam: Exam) -> Iterator[Fault]:
    """Finds a `turn/end` that gives no reason."""
    for row in exam.suspects:
        data = exam.log.event(row).get("data") if exam.kinds[row] == "turn/end" else None
        if isinstance(data, dict) and not isinstance(dig(data, "reason", "kind"), str):
            impact = exam.refused.get(row, NOTE)  # from v3 dsh goes on; only its web chat is reported to stay blank
            fix = Fix.safe("Marked it as interrupted.", partial(mended, exam, row, _give_reason))
            yield Fault(row, "a turn ends for no reason", impact, fix)


RULE = Rule(
    id="turn-end-reason",
    stage=Stage.ROWS,
    kind="safe",
    cause=(
        "A `turn/end` has no reason. A v0 reader and the upgrade refuse that. From v3 it is a note: dsh goes on, "
        "but its web chat may stay blank."
    ),
    cure="Uses `interrupted`.",
    errors=("malformed pre-react-loop turn/end", "reason must be a JSON object"),
    check=check,
)
