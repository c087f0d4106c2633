from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.values import objects, string
from sessiondoctor._edit.edits import Edit, Replace
from sessiondoctor._formats import builders
from sessiondoctor._formats.messages import message_of
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_SEND, Fault, or_else
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import bad_header
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.plugins import plugin_in
from sessiondoctor._rules.views.exam import Exam


def _as_note(exam: Exam, row: int) -> list[Edit]:
    event = exam.current_event(row)
    message = message_of(event)
    blocks = [builders.as_text_block(block) for block in objects(message.get("content")) if block.get("text") != ""]
    # Some providers reject an empty message from the user.
    content = blocks or [builders.text_block("[The user withdrew the messages that stood here.]")]
    note = builders.note(
        exam.format, string(message.get("id")) or builders.minted_id(exam.log.header["id"], row), content
    )
    event.update(type=note["type"], data=note["data"])
    if not event.get("sourceEventSeqs"):
        event.pop("sourceEventSeqs", None)
    return [Replace(row, event)]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds replies whose turn and step are null, with which a plugin has withdrawn or edited messages."""
    for row in exam.suspects:
        data = exam.log.event(row).get("data") if exam.kinds[row] == "assistant/message" else None
        is_marker = isinstance(data, dict) and data.get("turn", 0) is None and data.get("step", 0) is None
        if is_marker and row not in exam.calls_by_reply and row not in exam.unfollowed:
            impact = or_else(exam.refused.get(row, exam.impact_once_checked), NO_SEND)
            fix = Fix.safe(
                tr("Made it a plugin's message; what it withdrew stays withdrawn."), partial(_as_note, exam, row)
            )
            detail = tr("a plugin wrote a reply whose turn and step are null, so dsh cannot compact the session")
            yield Fault(row, detail, impact, fix, plugin=plugin_in(exam.log.event(row)))


RULE = Rule(
    id="null-step-marker",
    stage=stages.ROWS,
    kind="safe",
    cause=(
        "A plugin withdrew or edited messages with a reply whose turn and step are null. `/compact` fails on it, and "
        "the upgrade refuses it."
    ),
    fix_help="Makes the row a plugin's message that replaces the same messages.",
    errors=("has no matching step/start event", "turn must be a non-negative safe integer"),
    is_the_usual_cause=True,
    check=check,
    after=[bad_header.RULE],
)
