from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats.messages import messages_in
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import missing_stream
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Draft, Reply
from sessiondoctor._rules.views.exam import Exam


def _has_null(holder: Json) -> bool:
    usage = holder.get("usage", {})
    return usage is None or (isinstance(usage, dict) and None in usage.values())


def _usage_holder(event: Json) -> Json:
    holder = event["data"].get("chunk", event["data"])
    return holder if isinstance(holder, dict) else {}


def _without_nulls(exam: Exam, row: int) -> list[Edit]:
    is_reply = exam.kinds[row] == "assistant/message" and messages_in(exam.log.event(row))
    draft = Reply(exam, row) if is_reply else Draft(exam)
    records = [record for _, record in draft.records] if isinstance(draft, Reply) else []
    for holder in filter(_has_null, (_usage_holder(draft[row]), *records)):
        counts = {key: value for key, value in (holder["usage"] or {}).items() if value is not None}
        holder["usage"] = {"inputTokens": 0, "outputTokens": 0} | counts  # dsh requires these two
    return draft.edits()


def check(exam: Exam) -> Iterator[Fault]:
    """Finds token counts that are null."""
    for row, event in exam.refused_events("assistant/message", "compaction/summary", "assistant/chunk"):
        if isinstance(event.get("data"), dict) and _has_null(_usage_holder(event)):
            fix = Fix.safe(tr("Dropped the null token counts."), partial(_without_nulls, exam, row))
            yield Fault(row, tr("a token count is null"), exam.refused[row], fix)


RULE = Rule(
    id="null-usage",
    stage=stages.ROWS,
    kind="safe",
    cause="A gateway reported null token counts.",
    fix_help="Drops them; the two counts that dsh requires become 0.",
    errors=("Tokens must be a non-negative safe integer",),
    check=check,
    after=[missing_stream.RULE],
)
