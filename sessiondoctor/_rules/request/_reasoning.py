"""Whether a reply's reasoning reaches the provider that the session now uses."""

from sessiondoctor._codec.values import Json, dig, objects
from sessiondoctor._formats.messages import message_of
from sessiondoctor._rules.shared.accepted import uses_dshs_own_adapter
from sessiondoctor._rules.views.exam import Exam

# For other gateways, dsh sends reasoning only in a reply from the same model, and only if this member is set.
SIGNATURE = "thinkingSignature"


def is_from_present_model(exam: Exam, message: Json) -> bool:
    return all(dig(message, "source", key) == value for key, value in exam.ledger.route.items())


def has_reasoning(message: Json) -> bool:
    return any(block.get("type") == "reasoning" and block.get("text") for block in objects(message.get("content")))


def _sends_reasoning(exam: Exam, message: Json) -> bool:
    if uses_dshs_own_adapter(exam):
        return has_reasoning(message)
    states = objects(dig(message, "source", "replayState", "blocks"))
    return is_from_present_model(exam, message) and any(state.get(SIGNATURE) for state in states)


def calls_without_reasoning(exam: Exam) -> dict[int, Json]:
    """The replies in the model's view that make calls and are sent without reasoning, by row."""
    replies = {row: message_of(exam.current_event(row)) for row in exam.calls_by_reply if row in exam.visible}
    return {row: message for row, message in replies.items() if not _sends_reasoning(exam, message)}
