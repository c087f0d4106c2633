"""The shapes of a request that strict servers refuse. Rules look for them, and the audit lets no cure add one.

A request is spelt with a letter for each thing in it, so that a shape is a regular expression:

    s  a system prompt     u  a message in the user's role     r  a reply     t  a tool result
    c  a call, after the letter of its reply                   x  a call whose id is not nine letters or digits
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from sessiondoctor._formats.messages import blocks_of
from sessiondoctor._language import tr_later
from sessiondoctor._rules.views.exam import Exam

PLAIN_CALL_ID = "[A-Za-z0-9]{9}"
_LETTERS = {"system/message": "s", "user/message": "u", "assistant/message": "r", "tool/result": "t"}


class Shape(Struct, frozen=True):
    pattern: str  # its match ends at the letter that is refused
    words: str


# Beside each, who is known to refuse it.
MESSAGE_AFTER_RESULT = Shape("[cxt]s*u", tr_later("a message directly after a tool result"))  # Mistral, Ministral 3
LATE_SYSTEM_PROMPT = Shape("(?<=.)s", tr_later("a system prompt in mid-conversation"))  # Qwen 3.5, Ministral 3
SEVERAL_CALLS = Shape("[cx]{2,}", tr_later("a reply with several calls"))  # Llama 3.1
ODD_CALL_ID = Shape("x", tr_later("a call id that is not nine letters or digits"))  # Mistral, up to its tokenizer v11
REPLY_FIRST = Shape("^s*r", tr_later("a reply before the first prompt"))  # Ministral 3
TWO_REPLIES = Shape("(?<=r)r", tr_later("two replies in a row"))  # Ministral 3
SHAPES = (MESSAGE_AFTER_RESULT, LATE_SYSTEM_PROMPT, SEVERAL_CALLS, ODD_CALL_ID, REPLY_FIRST, TWO_REPLIES)


def is_sent(exam: Exam, row: int) -> bool:
    """dsh leaves out an empty message."""
    if exam.kinds[row] not in _LETTERS:
        return False
    if exam.kinds[row] == "tool/result" or exam.surface.lengths.get(row) or row in exam.calls_by_reply:
        return True
    blocks = [] if row in exam.unfollowed else blocks_of(exam.current_event(row))
    return any(block.get("text") != "" for block in blocks)


def letter_of_call(call_id: object) -> str:
    return "c" if re.fullmatch(PLAIN_CALL_ID, str(call_id)) else "x"


def _letters(exam: Exam) -> Iterator[tuple[str, int | None]]:
    for row in exam.surface.nodes:
        if is_sent(exam, row):
            yield _LETTERS[exam.kinds[row]], row
            for call in exam.calls_by_reply.get(row, ()):
                yield letter_of_call(call.id), row
    yield "u", None  # the next prompt


def _spelling(exam: Exam) -> tuple[str, list[int | None]]:
    letters = list(_letters(exam))
    return "".join(letter for letter, _ in letters), [row for _, row in letters]


def places_of(shape: Shape, exam: Exam) -> list[int | None]:
    """The row of each message that is refused for this shape. None stands for the next prompt."""
    letters, rows = exam.shared(_spelling)
    return [rows[match.end() - 1] for match in re.finditer(shape.pattern, letters)]


def rows_with(shape: Shape, exam: Exam) -> list[int]:
    return [row for row in dict.fromkeys(places_of(shape, exam)) if row is not None]
