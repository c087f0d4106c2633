from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json, objects
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats.messages import messages_in
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import HARMLESS, LOSES_HISTORY, NO_OPEN, Fault, Impact, or_else
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import missing_wrapper, null_usage, string_result, turn_end_reason
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Draft, Reply
from sessiondoctor._rules.shared.plugins import plugin_in
from sessiondoctor._rules.views.exam import Exam

_WORKING_DIRECTORY = "working-directory/change"
_ONLY_SEARCHED = ("turn/end", "tool/call")


def _chunks_in(event: Json) -> list[Json]:
    data = event["data"]
    return objects([data.get("chunk"), *(entry.get("chunk") for entry in objects(data.get("stream")))])


def _mended(exam: Exam, row: int) -> list[Edit]:
    from sessiondoctor._rules.rows import _view_values as values  # which a scan of sound sessions does without

    kind, current = exam.kinds[row], exam.current_event(row)
    is_bare = not isinstance(current.get("data"), dict)
    if is_bare and (current.get("data") is None or kind not in values.MAIN_MEMBERS or kind in exam.kinds[row + 1 :]):
        return []
    is_a_reply = kind == "assistant/message" and bool(messages_in(current))
    draft = Reply(exam, row) if is_a_reply else Draft(exam)
    if kind == "turn/end" and current != draft[row]:  # an early shape, which dsh brings up to date as it reads
        return []
    event = draft[row]
    if is_bare:
        event["data"] = {values.MAIN_MEMBERS[kind]: event["data"]}
    if kind in ("assistant/message", "assistant/attempt"):
        values.mend_stream(event)
    chunks = _chunks_in(event)
    if isinstance(draft, Reply):
        chunks = chunks or [record for _, record in draft.records]
        values.mend_usage(event["data"])
    for chunk in chunks:
        values.mend_usage(chunk)
    if kind in exam.format.message_types:
        values.mend_blocks(event)
    if mend := values.MENDS.get(kind):
        mend(exam, row, event["data"])
    return draft.edits()


def _candidates(exam: Exam) -> list[int]:
    """No schema can tell a relative path, and the old formats' take any count in a chunk."""
    folders = exam.of_kind(_WORKING_DIRECTORY)[-1:] if _WORKING_DIRECTORY in exam.kinds else []
    return sorted({*exam.suspects, *exam.attempts.counts_of_failed_attempts, *folders})


def _harm(exam: Exam, row: int) -> tuple[Impact, str]:
    kind = exam.kinds[row]
    if kind in _ONLY_SEARCHED:
        return LOSES_HISTORY, tr("a value in {kind} empties dsh's search of every session", kind=kind)
    return NO_OPEN, tr("a value in {kind} can keep the chat from opening", kind=kind)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds values that one of dsh's views, or its search, refuses."""
    for row in _candidates(exam):
        if _mended(exam, row):
            harm, detail = _harm(exam, row)
            impact = or_else(exam.refused.get(row, HARMLESS), harm)
            fix = Fix.safe(tr("Gave the value the type that dsh wants."), partial(_mended, exam, row))
            yield Fault(row, detail, impact, fix, plugin=plugin_in(exam.log.event(row)))


RULE = Rule(
    id="refused-value",
    stage=stages.ROWS,
    kind="safe",
    cause=(
        "dsh loads the log, but one of its views refuses a value, such as a token count that is text, or an empty "
        "title. The chat then never opens. Some values empty the search of every session instead."
    ),
    fix_help="Puts the nearest value that dsh takes in its place, in the row and in its stream.",
    pattern=r"failed to project session.{0,300}(?:invalid_type|invalid input|too[ _]small|invalid_union|invalid_value)",
    check=check,
    is_beyond_the_probe=True,
    after=[missing_wrapper.RULE, null_usage.RULE, string_result.RULE, turn_end_reason.RULE],
)
