"""How a reply, and above all its reasoning, reaches the provider that the session now uses."""

from sessiondoctor._codec.values import Json, dig, objects
from sessiondoctor._rules.shared.accepted import uses_dshs_own_adapter
from sessiondoctor._rules.views.exam import Exam

# For other gateways, dsh sends reasoning only in a reply from the same model, and only if this member is set.
SIGNATURE = "thinkingSignature"
NO_REASONING = "(No reasoning was recorded.)"


def is_from_present_model(exam: Exam, message: Json) -> bool:
    return all(dig(message, "source", key) == value for key, value in exam.ledger.route.items())


def _api_of(message: Json) -> object:
    return dig(message, "source", "replayState", "response", "api")


def speaks_chat_completions(message: Json) -> bool:
    return _api_of(message) == "openai-completions"


def has_reasoning(message: Json) -> bool:
    return any(block.get("type") == "reasoning" and block.get("text") for block in objects(message.get("content")))


def sends_reasoning(exam: Exam, message: Json) -> bool:
    if uses_dshs_own_adapter(exam):
        return has_reasoning(message)
    states = objects(dig(message, "source", "replayState", "blocks"))
    return is_from_present_model(exam, message) and any(state.get(SIGNATURE) for state in states)


def is_signed(message: Json, position: int) -> bool:
    """Whether the provider checks this block of reasoning. For Chat Completions, the signature only names a member."""
    state = dig(message, "source", "replayState", "blocks", position)
    return not speaks_chat_completions(message) and bool(dig(state, SIGNATURE) or dig(state, "signature"))


def has_ids_in_halves(exam: Exam, message: Json) -> bool:
    """For the Responses API, dsh stores a call's id and its item's id as one, with a bar between them."""
    return "responses" in str(_api_of(message)) and is_from_present_model(exam, message)
