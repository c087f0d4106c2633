from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import Json
from sessiondoctor._formats.builders import text_block
from sessiondoctor._formats.format import Format
from sessiondoctor._formats.messages import answered_id, body_of, messages_in
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import message_id
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.views.exam import Exam


def _wrap(log_format: Format, event: Json) -> None:
    body = body_of(event)
    body["content"] = [text_block(body["content"])]
    if log_format.wraps_results and body is event["data"].get("message"):
        wrapper = {"type": "tool-result", "toolCallId": answered_id(event), "content": body["content"]}
        body["content"] = [wrapper | ({"isError": True} if "error" in event["data"] else {})]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds results whose content is a string, not a list of blocks."""
    for row, event in exam.refused_events("tool/result"):
        if messages_in(event) and isinstance(body_of(event).get("content"), str):
            build = partial(mended, exam, row, partial(_wrap, exam.format))
            fix = Fix.safe(tr("Wrapped the result's text in a text block."), build)
            yield Fault(row, tr("a tool result is a bare string"), exam.refused[row], fix)


RULE = Rule(
    id="string-result",
    stage=stages.ROWS,
    kind="safe",
    cause="A tool returned a bare string.",
    fix_help="Wraps it in a text block.",
    errors=(
        "must contain one tool-result block",
        "content must be an array",
        "requires array content",
        "必须包含一个工具-结果块",
    ),
    check=check,
    after=[message_id.RULE],
)
