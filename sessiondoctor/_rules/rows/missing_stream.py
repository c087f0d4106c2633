from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import null_step_marker
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.views.exam import Exam


def _add_stream(event: Json) -> None:
    event["data"]["stream"] = []


def check(exam: Exam) -> Iterator[Fault]:
    """Finds replies without a stream, in the formats that keep it in the reply."""
    if exam.format.has_chunk_rows:
        return
    for row, event in exam.refused_events("assistant/message", "assistant/attempt"):
        if isinstance(event.get("data"), dict) and event["data"].get("stream") is None:
            fix = Fix.safe(tr("Added an empty one."), partial(mended, exam, row, _add_stream))
            yield Fault(row, tr("a reply has no stream"), exam.refused[row], fix)


RULE = Rule(
    id="missing-stream",
    stage=stages.ROWS,
    kind="safe",
    cause="A reply has no `stream`.",
    fix_help="Adds an empty one.",
    errors=("invalid settlement fields",),
    check=check,
    after=[null_step_marker.RULE],
)
