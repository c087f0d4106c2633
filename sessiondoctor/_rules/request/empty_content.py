from collections.abc import Iterator
from functools import partial

from msgspec import structs

from sessiondoctor._codec.values import Json, dig, objects
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import blocks_of, body_of, message_of
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.suspected_shapes import suspect
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import missing_attachment
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Reply, mended
from sessiondoctor._rules.shared.hiding import told
from sessiondoctor._rules.shared.reasoning import NO_REASONING, is_signed
from sessiondoctor._rules.shared.shapes import EMPTY_PROMPT, EMPTY_REASONING, EMPTY_RESULT, EMPTY_TEXT, is_blank
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import plural

_FILLINGS = {"user/message": "(This message was empty.)", "tool/result": "(The tool gave no output.)"}


def _filled_reply(exam: Exam, row: int) -> list[Edit]:
    """Blank text goes, since text beside calls is refused too. Blank reasoning gets a line, since none is as well."""
    reply = Reply(exam, row)
    message, blocks = message_of(reply.event), []
    for at, block in enumerate(reply.blocks):
        if block.get("type") == "reasoning" and is_blank(block) and not is_signed(message, at):
            blocks.append({"type": "reasoning", "text": NO_REASONING})
        elif block.get("type") != "text" or not is_blank(block):
            blocks.append(block)
    if all(block.get("type") == "reasoning" for block in blocks):
        blocks.append(told("this reply ended before it said anything."))
    states = dig(message, "source", "replayState", "blocks")
    reply.set_content(blocks)
    for old, new in zip(objects(states), objects(dig(message, "source", "replayState", "blocks")), strict=False):
        if old.get("type") == new.get("type") == "reasoning":
            new |= old  # it names the member that carries the reasoning
    return reply.edits()


def _fill(event: Json) -> None:
    holder = body_of(event) if event["type"] == "tool/result" else message_of(event)
    kept = [block for block in blocks_of(event) if not is_blank(block)]
    holder["content"] = kept or [builders.text_block(_FILLINGS[event["type"]])]


def _filled(exam: Exam, rows: list[int]) -> Iterator[Edit]:
    for row in rows:
        yield from _filled_reply(exam, row) if exam.kinds[row] == "assistant/message" else mended(exam, row, _fill)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds empty messages and blocks, while a provider may be refusing those."""
    for shape in EMPTY_PROMPT, EMPTY_RESULT, EMPTY_REASONING, EMPTY_TEXT:
        if suspicion := suspect(exam, RULE, shape):
            summary = tr(
                "Filled or removed what was empty in {subject}.", subject=plural(len(suspicion.rows), "message")
            )
            fault = suspicion.fault(exam, Fix.safe(summary, partial(_filled, exam, suspicion.rows)))
            yield structs.replace(fault, where=suspicion.rows[0])


RULE: Rule = Rule(
    id="empty-content",
    stage=stages.REQUEST,
    kind="safe",
    cause="A prompt, a tool result, or a block of text or of reasoning is empty, and the provider refuses that.",
    fix_help="Puts a line of text into an empty message or block of reasoning, and removes a blank block of text.",
    errors=("text content blocks must be non-empty", "must have non-empty thinking field"),
    pattern=(
        r"(?:text|thinking) (?:content )?blocks? must contain|must have non-empty content"
        r"|role .?(?:user|tool).? must not be empty|text field in the contentblock.{0,60}is blank"
    ),
    check=check,
    after=[missing_attachment.RULE],
    explains_failures=True,
)
