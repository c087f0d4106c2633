"""Finds a text in the prompts and replies of a log, or also in its tool calls and their output."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from sessiondoctor._codec.values import MALFORMED, dig
from sessiondoctor._conversation.answers import NESTED_CALLS, AnswerReader
from sessiondoctor._conversation.messages import Text, messages_of
from sessiondoctor._conversation.tool_calls import output_of, parsed_arguments
from sessiondoctor._formats.events import events_of_type

_BEFORE_A_MATCH = 24  # characters of its line that are shown
_SAID = ("user/message", "steering/message", "assistant/message")
_RESULT = b'{"type":"tool/result"'


def _texts(lines: Iterable[bytes]) -> Iterator[str]:
    """Not what dsh and its plugins tell the model, which is much the same in every session."""
    reader = AnswerReader()
    # Results are most of a log, so only those that may hold an answer are parsed.
    worth_parsing = (line for line in lines if reader.awaits_a_result or not line.startswith(_RESULT))
    for event in events_of_type(worth_parsing, *_SAID, "tool/result", *NESTED_CALLS):
        yield from reader.answers_in(event)
        for message in messages_of(event) if event["type"] in _SAID else ():
            if message.source_kind in ("user", "model", None):
                yield from (block.text for block in message.blocks if isinstance(block, Text))


def _texts_of_tools(lines: Iterable[bytes]) -> Iterator[str]:
    for event in events_of_type(lines, "assistant/message", "tool/result", *NESTED_CALLS):
        calls = [call.arguments for message in messages_of(event) for call in message.calls]
        for arguments in (*calls, dig(event, "data", "arguments")):
            yield from map(str, parsed_arguments(arguments).values() or [arguments or ""])
        with suppress(*MALFORMED):
            yield "" if event["type"] == "assistant/message" else output_of(event)


def matching_line(lines: Iterable[bytes], wanted: str, *, in_tools: bool = False) -> str | None:
    """The first line of text that holds `wanted`, which must be casefolded."""
    for text in chain(_texts(lines), _texts_of_tools(lines) if in_tools else ()):
        if wanted not in text.casefold():
            continue
        for line in text.splitlines():
            if wanted in line.casefold():
                # Folding may lengthen a character, so the place of the match is looked up in the line itself.
                match = re.search(re.escape(wanted), line, re.IGNORECASE)
                start = max(match.start() - _BEFORE_A_MATCH, 0) if match else 0
                return ("..." if start else "") + " ".join(line[start : start + 1000].split())
    return None
