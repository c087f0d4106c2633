from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.values import Json
from sessiondoctor._edit.edits import Edit
from sessiondoctor._formats.builders import minted_id
from sessiondoctor._formats.messages import answered_id, messages_in
from sessiondoctor._formats.vocabulary import INBOX
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rows import bad_citation
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.draft import Draft
from sessiondoctor._rules.shared.plugins import plugin_in
from sessiondoctor._rules.views.exam import Exam

_HOLDING_COPIES = (INBOX, "session/title-llm-request")


def _lacks_id(message: Json) -> bool:
    return "role" in message and not (isinstance(message.get("id"), str) and message["id"])


def _identified(exam: Exam) -> list[Edit]:
    """The nth copy of a message in the inbox and the nth in the conversation are one message, with one id."""
    draft = Draft(exam)
    copies: dict[bytes, dict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
    for row in exam.of_kind(*_HOLDING_COPIES, *exam.format.message_types):
        if exam.kinds[row] in (INBOX, "user/message", "tool/result") or row in exam.refused:
            event = draft[row]
            for message in messages_in(event):
                if event["type"] == "tool/result":  # a replacement shares the id of the result that it replaces
                    key = dumps([event["data"].get("turn"), event["data"].get("step"), answered_id(event)])
                    copies[key]["result" if event.get("surfaceOp") == "append" else f"copy {row}"].append(message)
                else:
                    copies[dumps([message.get("content"), message.get("source")])][event["type"]].append(message)
    for key, places in copies.items():
        for nth in range(max(map(len, places.values()))):
            same = [messages[nth] for messages in places.values() if nth < len(messages)]
            known = next((message.get("id") for message in same if not _lacks_id(message)), None)
            for message in filter(_lacks_id, same):
                message["id"] = known or minted_id(exam.log.header["id"], key.hex(), nth)
    return draft.edits()


def check(exam: Exam) -> Iterator[Fault]:
    """Finds messages that have no id."""
    fix = Fix.safe(tr("Gave the message an id."), partial(_identified, exam))
    for row, event in exam.refused_events(*_HOLDING_COPIES, *exam.format.message_types):
        if any(map(_lacks_id, messages_in(event))):
            yield Fault(row, tr("a message has no id"), exam.refused[row], fix, plugin=plugin_in(event))


RULE = Rule(
    id="message-id",
    stage=stages.ROWS,
    kind="safe",
    cause="A plugin wrote a message without an id.",
    fix_help="Makes one, shared with the inbox's copy.",
    errors=("lacks an identified message",),
    check=check,
    after=[bad_citation.RULE],
)
