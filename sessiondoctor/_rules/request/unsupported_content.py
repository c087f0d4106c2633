from collections.abc import Iterator
from functools import partial
from typing import Any

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats.builders import as_text_block
from sessiondoctor._formats.messages import body_of
from sessiondoctor._formats.vocabulary import BLOCK_KINDS
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import lone_surrogate
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.shared.plugins import with_its_plugin
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._words import identifier

_SENDABLE = {"assistant/message": ("text", "reasoning", "tool-call"), "system/message": ("text",)}


def _is_sendable(block: Any, kind: str) -> bool:
    return kind == "developer/message" or dig(block, "type") in _SENDABLE.get(kind, BLOCK_KINDS)


def _turn_into_text(event: Json) -> None:
    body = body_of(event)
    body["content"] = [
        block if _is_sendable(block, event["type"]) else as_text_block(block) for block in body["content"]
    ]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds blocks of a plugin's own kind in the model's view. Before 0.2, dsh leaves them out of the request."""
    if exam.format.upgrade_wants_exact_rows:
        return  # they are found once `migrate` has carried them over
    for row in sorted(exam.visible.intersection(exam.suspects) - exam.unfollowed):
        event = exam.log.event(row)
        if odd := [block for block in body_of(event)["content"] if not _is_sendable(block, event["type"])]:
            loses = tr("the block's kind, which its plugin may look for; what it says stays, as text")
            fix = Fix.lossy(
                tr("Turned the block into text."), partial(mended, exam, row, _turn_into_text), loses, [row]
            )
            name = identifier(dig(odd[0], "type"))
            detail = tr("a message holds a block of type {name}, which dsh cannot send", name=name)
            yield Fault(row, with_its_plugin(detail, event), exam.impact_once_dsh_builds_requests, fix)


RULE = Rule(
    id="unsupported-content",
    stage=stages.REQUEST,
    kind="opt-in",
    cause="A message holds a plugin's own kind of block, which dsh 0.2 cannot send.",
    fix_help="Turns the block into text.",
    loses="The block's kind.",
    errors=("UNSUPPORTED_CONTENT", "user/tool-result content"),
    check=check,
    fails_inside_dsh=True,
    after=[lone_surrogate.RULE],
)
