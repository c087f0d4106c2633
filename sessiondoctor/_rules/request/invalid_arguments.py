from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec import jsjson
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats.builders import RAW_ARGUMENTS
from sessiondoctor._language import tr
from sessiondoctor._replay.calls import Call, by_reply
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_SEND, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Reply
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural


def _is_json(arguments: object) -> bool:
    try:
        jsjson.loads(arguments if isinstance(arguments, str) else "")
    except ValueError:
        return False
    return True


def _wrapped(exam: Exam, row: int, calls: list[Call]) -> list[Edit]:
    reply = Reply(exam, row)
    for call in calls:
        wrapper = {RAW_ARGUMENTS: reply.block_of(call).get("arguments")}
        reply.set_member(call, "arguments", jsjson.dumps(wrapper).decode())
    return reply.edits()


def check(exam: Exam) -> Iterator[Fault]:
    """Finds calls in the model's view whose arguments are not JSON. From 0.2, dsh sends an empty object instead."""
    if exam.format.builds_requests_itself:
        return
    for row, calls in by_reply(exam.calls.odd_arguments).items():
        reply = Reply(exam, row)
        broken = [call for call in calls if not _is_json(reply.block_of(call).get("arguments"))]
        if broken and row in exam.visible:
            subject = plural(len(broken), "tool call")
            fix = Fix.safe(
                tr("Wrapped the arguments of {subject} in valid JSON.", subject=subject),
                partial(_wrapped, exam, row, broken),
            )
            advice = tr("If it recurs, raise the model's output limit, or ask for smaller edits.")
            yield Fault(
                row, tr("the arguments of {subject} are not JSON", subject=subject), NO_SEND, fix, advice=advice
            )


RULE = Rule(
    id="invalid-arguments",
    stage=stages.REQUEST,
    kind="safe",
    cause=(
        "A call's arguments stop short, so they are not JSON. Before 0.2, dsh sends them as they are. If it recurs, "
        "raise the model's output limit or ask for smaller edits."
    ),
    fix_help="Wraps the text in a JSON object.",
    errors=("Unterminated string", "arguments are not JSON", "Failed to parse tool call arguments"),
    check=check,
)
