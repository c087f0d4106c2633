"""Estimates how many tokens a provider counts. It errs on the high side, since its job is to make things fit."""

import math
import string
from typing import Any

from sessiondoctor._codec.values import Json, objects
from sessiondoctor._formats.messages import messages_in

_PER_IMAGE = 1000
PER_BLOCK = 12  # for its role, its id and the like

_CLASSES = {"a": string.ascii_lowercase, "A": string.ascii_uppercase, "0": string.digits, ".": string.punctuation}
_CLASS_OF_BYTE = bytes(
    ord(next((name for name, members in _CLASSES.items() if chr(byte) in members), " ")) for byte in range(256)
)
# Tokenizers know whole words, but take digits one by one, and cut hashes and base64 wherever the class changes.
# The weights were fitted to Qwen 3.5's tokenizer, and tests/rules/test_oracle_servers.py holds them to it.
_PER_ASCII = 0.28  # any other character counts as a whole token
_MORE_FOR = {b"0": 0.72, b"aA": 1.6, b"AA": 0.4, b".": 0.25}
_MORE_AFTER_A_NUMBER = 0.75


def tokens_in_text(text: str) -> int:
    classes = text.encode("ascii", "ignore").translate(_CLASS_OF_BYTE)
    numbers = sum(map(classes.count, (b"0a", b"0A", b"0.", b"0 "))) if b"0" in classes else 0
    more = numbers * _MORE_AFTER_A_NUMBER + sum(classes.count(run) * weight for run, weight in _MORE_FOR.items())
    return len(text) - len(classes) + math.ceil(len(classes) * _PER_ASCII + more)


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
