"""Finds a text in the prompts and replies of a log."""

import re
from collections.abc import Iterable, Iterator

from sessiondoctor._conversation.messages import Text, prompts_and_replies

_BEFORE_A_MATCH = 24  # characters of its line that are shown


def _texts(lines: Iterable[bytes]) -> Iterator[str]:
    """Not what dsh and its plugins tell the model, which is much the same in every session."""
    for message in prompts_and_replies(lines):
        if message.source_kind in ("user", "model", None):
            yield from (block.text for block in message.blocks if isinstance(block, Text))


def matching_line(lines: Iterable[bytes], wanted: str) -> str | None:
    """The first line of text that holds `wanted`, which must be casefolded."""
    for text in _texts(lines):
        if wanted not in text.casefold():
            continue
        for line in text.splitlines():
            if wanted in line.casefold():
                # Folding may lengthen a character, so the place of the match is looked up in the line itself.
                match = re.search(re.escape(wanted), line, re.IGNORECASE)
                start = max(match.start() - _BEFORE_A_MATCH, 0) if match else 0
                return ("..." if start else "") + " ".join(line[start : start + 1000].split())
    return None
