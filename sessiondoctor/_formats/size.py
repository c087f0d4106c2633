"""Estimates how many tokens a provider counts. It errs on the high side, since its job is to make things fit."""

from typing import Any

from sessiondoctor._codec.values import Json, objects
from sessiondoctor._formats.messages import messages_in

_ASCII_PER_TOKEN = 3  # any other character counts as a whole token
_PER_IMAGE = 1000
PER_BLOCK = 12  # for its role, its id and the like


def tokens_in_text(text: str) -> int:
    ascii_length = len(text) if text.isascii() else len(text.encode("ascii", "ignore"))
    return len(text) - ascii_length + -(-ascii_length // _ASCII_PER_TOKEN)


def tokens_in_content(content: Any) -> int:
    total = 0
    for block in objects(content):
        texts = (block.get(key) for key in ("text", "name", "arguments"))
        total += PER_BLOCK + sum(tokens_in_text(text) for text in texts if isinstance(text, str))
        total += _PER_IMAGE if block.get("type") == "image" else tokens_in_content(block.get("content"))
    return total


def tokens_in_event(event: Json) -> int:
    return sum(tokens_in_content(message.get("content")) for message in messages_in(event))


def shortened(text: str, tokens: int) -> str:
    """The start and the end of a text, within this many tokens."""
    whole = tokens_in_text(text)
    kept = len(text) * tokens // max(whole, 1) // 2
    while whole > tokens and kept > 0:
        short = f"{text[:kept]}\n[... {len(text) - 2 * kept:,} characters left out ...]\n{text[-kept:]}"
        if tokens_in_text(short) <= tokens:
            return short
        kept = kept * 9 // 10
    return text if whole <= tokens else "[...]"
