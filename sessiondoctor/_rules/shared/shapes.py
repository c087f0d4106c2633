"""The one table of the shapes of a request that strict servers refuse.

The rules look for them in a log, `--dsh` in the request that dsh builds, and the audit lets no cure add one. A request
is spelt with letters, so that a shape is a regular expression. A capital stands for a message or a block, and the
small letters after it say what is odd about that:

    S  a system prompt       D  a change of tools       U  a message in the user's role       T  a tool result
    R  a reply, and then its blocks:       K  reasoning       W  text       C  a call

    e  it is empty           b  it holds a blank text beside other content       n  it comes without reasoning
    x  the id is not nine letters or digits       l  the id is too long       m  the id has unusual characters

Most of dsh's adapters leave an empty message out. Such a prompt is spelt o, and such a reply b.
"""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from sessiondoctor._codec.values import Json, objects
from sessiondoctor._formats.messages import blocks_of, message_of
from sessiondoctor._language import tr_later
from sessiondoctor._rules.shared.reasoning import has_ids_in_halves, is_signed, sends_reasoning
from sessiondoctor._rules.shared.tool_changes import changes_that_are_sent
from sessiondoctor._rules.views.exam import Exam

_PLAIN_CALL_ID = "[A-Za-z0-9]{9}"
_USUAL_CALL_ID = "[A-Za-z0-9_-]*"
_LONGEST_CALL_ID = 40
_LETTERS = {"system/message": "S", "user/message": "U", "assistant/message": "R", "tool/result": "T"}
_LONGEST_BLANK = 16  # characters. Results are most of a log, and one with more text is not read.


class Shape(Struct, frozen=True):
    pattern: str  # its match ends in the message that is refused
    words: str


# Beside each, who is known to refuse it.
MESSAGE_AFTER_RESULT = Shape("[CT][SDa-z]*U", tr_later("a message directly after a tool result"))  # Mistral
LATE_SYSTEM_PROMPT = Shape("(?<=.)S", tr_later("a system prompt in mid-conversation"))  # Qwen 3.5, Ministral 3
CHANGE_OF_TOOLS = Shape("D", tr_later("tools that were added in mid-session"))  # gateways for Messages
REPLY_FIRST = Shape("^[SDa-z]*R", tr_later("a reply before the first prompt"))  # Ministral 3
TWO_REPLIES = Shape("R[KWa-z]*(?=R)", tr_later("two replies in a row"))  # Ministral 3
SEVERAL_CALLS = Shape("C(?:[KWa-z]*C)+", tr_later("a reply with several calls"))  # Llama 3.1
TEXT_AFTER_CALL = Shape("C[a-z]*[KW]", tr_later("text after a tool call"))  # gateways for Messages
TEXT_BESIDE_CALLS = Shape("R(?=[KCa-z]*W(?!e))[KWa-z]*C", tr_later("a reply with both text and calls"))  # old Mistrals
CALLS_WITHOUT_REASONING = Shape("n", tr_later("tool calls without reasoning"))  # DeepSeek and Kimi, when they think
ONLY_REASONING = Shape("R(?:Ke?|We)+(?![KWCe])", tr_later("a reply that has neither text nor calls"))  # DeepSeek, Kimi
ODD_CALL_ID = Shape("x", tr_later("a call id that is not nine letters or digits"))  # Mistral, up to its tokenizer v11
LONG_CALL_ID = Shape("l", tr_later("a call id of more than 40 characters"))  # OpenAI
MISSPELT_CALL_ID = Shape("m", tr_later("a call id with unusual characters"))  # Anthropic
EMPTY_PROMPT = Shape("Ue|o", tr_later("an empty prompt"))  # Anthropic, Gemini, Kimi
EMPTY_RESULT = Shape("Te", tr_later("an empty tool result"))  # gateways for Messages
EMPTY_TEXT = Shape("We|b", tr_later("an empty block of text"))  # Anthropic, Bedrock
EMPTY_REASONING = Shape("Ke", tr_later("an empty block of reasoning"))  # gateways for Claude
SHAPES = tuple(value for value in dict(vars()).values() if isinstance(value, Shape))


def is_blank(block: Json) -> bool:
    return block.get("type") in ("text", "reasoning") and not str(block.get("text", "")).strip()


def spell_call(call_id: object) -> str:
    text = str(call_id)
    oddities = {
        "x": not re.fullmatch(_PLAIN_CALL_ID, text),
        "l": len(text) > _LONGEST_CALL_ID,
        "m": not re.fullmatch(_USUAL_CALL_ID, text),
    }
    return "C" + "".join(letter for letter, is_so in oddities.items() if is_so)


def spell_content(blocks: list[Json]) -> str:
    """The small letter for a prompt or a result."""
    return "e" if all(map(is_blank, blocks)) else "b" if any(map(is_blank, blocks)) else ""


def spell_reply(blocks: Iterable[Json], *, has_reasoning: bool) -> str:
    """The letters after its R. The blocks are as a log has them."""
    letters = ""
    for block in blocks:
        if block.get("type") == "tool-call":
            letters += spell_call(block.get("id"))
        elif block.get("type") in ("text", "reasoning"):
            letters += ("W" if block["type"] == "text" else "K") + ("e" if is_blank(block) else "")
    return letters + ("n" if "C" in letters and not has_reasoning else "")


def is_sent(exam: Exam, row: int) -> bool:
    """dsh leaves out an empty message."""
    if exam.kinds[row] not in _LETTERS:
        return False
    if exam.kinds[row] == "tool/result" or exam.surface.lengths.get(row) or row in exam.calls_by_reply:
        return True
    blocks = [] if row in exam.unfollowed else blocks_of(exam.current_event(row))
    return any(block.get("text") != "" for block in blocks)


def _as_they_are_sent(exam: Exam, reply: Json) -> Iterator[Json]:
    """The Responses API gets the two halves of a call's id apart, and signed reasoning needs no text."""
    for at, block in enumerate(objects(reply.get("content"))):
        if block.get("type") == "tool-call" and has_ids_in_halves(exam, reply):
            yield block | {"id": str(block.get("id")).partition("|")[0]}
        elif block.get("type") == "reasoning" and is_signed(reply, at):
            yield block | {"text": "signed"}
        else:
            yield block


def _spell_message(exam: Exam, row: int) -> str:
    kind = exam.kinds[row]
    capital = _LETTERS[kind] if is_sent(exam, row) else ""
    is_long = kind == "tool/result" and exam.surface.lengths.get(row, 0) > _LONGEST_BLANK
    if row in exam.unfollowed or kind not in _LETTERS or kind == "system/message" or is_long:
        return capital
    event = exam.current_event(row)
    if kind != "assistant/message":
        return capital + spell_content(blocks_of(event)) if capital else "o"
    reply = message_of(event)
    letters = spell_reply(_as_they_are_sent(exam, reply), has_reasoning=sends_reasoning(exam, reply))
    return capital + letters if capital else "b" if letters else ""


def _spelling(exam: Exam) -> tuple[str, list[int | None]]:
    """The letters, and the row of each. It ends with the next prompt, which has no row."""
    changes = set(changes_that_are_sent(exam)) if "developer/message" in exam.kinds else set()
    words = [(row, "D" if row in changes else _spell_message(exam, row)) for row in exam.surface.nodes]
    return "".join(word for _, word in words) + "U", [*(row for row, word in words for _ in word), None]


def has_same_shape(one: Exam, other: Exam) -> bool:
    return one.shared(_spelling)[0] == other.shared(_spelling)[0]


def places_of(shape: Shape, exam: Exam) -> list[int | None]:
    """The row of each message that is refused for this shape. None stands for the next prompt."""
    letters, rows = exam.shared(_spelling)
    return [rows[match.end() - 1] for match in re.finditer(shape.pattern, letters)]


def rows_with(shape: Shape, exam: Exam) -> list[int]:
    return [row for row in dict.fromkeys(places_of(shape, exam)) if row is not None]
