from collections.abc import Iterator
from functools import partial
from typing import Any

from sessiondoctor._codec.values import Json, dig
from sessiondoctor._formats.builders import as_text_block
from sessiondoctor._formats.messages import body_of, messages_in
from sessiondoctor._formats.vocabulary import BLOCK_KINDS, INBOX, TOOL_CHANGES
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.request import lone_surrogate
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import mended
from sessiondoctor._rules.shared.plugins import plugin_in
from sessiondoctor._rules.views.exam import Exam
from sessiondoctor._store.attachments import digest_of
from sessiondoctor._words import identifier

_SENDABLE = {
    "assistant/message": ("text", "reasoning", "tool-call"),
    "system/message": ("text",),
    "developer/message": ("text", *TOOL_CHANGES),
}
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/webp", "image/gif")


def _is_sendable(block: Any, kind: str) -> bool:
    return dig(block, "type") in _SENDABLE.get(kind, BLOCK_KINDS)


def _is_no_image(block: Any) -> bool:
    reference = dig(block, "attachment")
    is_sound = isinstance(reference, dict) and digest_of(reference) and reference.get("mediaType") in _IMAGE_TYPES
    return dig(block, "type") == "image" and not is_sound


def _odd_blocks(exam: Exam, row: int) -> list[Any]:
    """dsh still reads the reference of an image that it has offloaded. Other rules deal with the other images."""
    event = exam.log.event(row)
    blocks = [block for body in _bodies(event) for block in body["content"]]
    images = [block for block in blocks if dig(block, "type") == "image"]
    hidden = exam.surface.offloaded.get(row, ())
    offloaded = (image for nth, image in enumerate(images) if nth in hidden or image.get("offloaded") is True)
    return [*(block for block in blocks if not _is_sendable(block, event["type"])), *filter(_is_no_image, offloaded)]


def _bodies(event: Json) -> list[Json]:
    bodies = messages_in(event) if event["type"] == INBOX else [body_of(event)]
    return [body for body in bodies if isinstance(body.get("content"), list)]


def _turn_into_text(odd: list[Any], event: Json) -> None:
    for body in _bodies(event):
        body["content"] = [as_text_block(block) if block in odd else block for block in body["content"]]


def _candidates(exam: Exam) -> list[int]:
    """A message in the queue is sent next. A system prompt or an update may hold blocks that are usual elsewhere."""
    waiting = {entry.row for queue in exam.inbox.queues.values() for entry in queue}
    prompts = {row for row in exam.surface.nodes if exam.kinds[row] in ("system/message", "developer/message")}
    offloaded = exam.visible.intersection(exam.surface.offloaded)
    return sorted(((exam.visible | waiting).intersection(exam.suspects) | prompts | offloaded) - exam.unfollowed)


def check(exam: Exam) -> Iterator[Fault]:
    """Finds blocks of a plugin's own kind in the model's view. Before 0.2, dsh leaves them out of the request."""
    if exam.format.upgrade_wants_exact_rows:
        return  # they are found once `migrate` has carried them over
    for row in _candidates(exam):
        event = exam.log.event(row)
        if odd := _odd_blocks(exam, row):
            loses = tr("the block's kind, which its plugin may look for; what it says stays, as text")
            fix = Fix.lossy(
                tr("Turned the block into text."),
                partial(mended, exam, row, partial(_turn_into_text, odd)),
                loses,
                [row],
            )
            name = identifier(dig(odd[0], "type"))
            detail = tr("a message holds a block of type {name}, which dsh cannot send", name=name)
            yield Fault(row, detail, exam.impact_once_dsh_builds_requests, fix, plugin=plugin_in(event))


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
