"""Undoes what a terminal, a chat or dsh itself has done to a pasted error."""

import re

from sessiondoctor._rules.shared.blame import verdict_on
from sessiondoctor._rules.shared.error_words import flattened
from sessiondoctor._rules.shared.verdict import Verdict

# What dsh puts around the error that names the cause.
_WRAPPERS = re.compile(
    r"failed validation|is corrupt|corrupt (?:zstandard )?session log|history unavailable|resume failed"
    r"|failed to (?:load history|observe|project|inspect)|this turn failed|历史加载失败|本轮运行失败|验证失败"
    r"|artifact remains unchanged|refuses th(?:is format|e transformed)"
)
_SOME_REFUSAL = r"(?a)\b(?:400|422)\b|invalid_request|jinja exception"
_ESCAPED = re.compile(r"\\{1,4}u([0-9a-fA-F]{4})")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LINE_BREAK = re.compile(r"(?:(?<![ \t])[ \t]+)?(?:\r?\n|\\{1,4}n(?= ))[ \t>│]*")
_PLAIN_QUOTES = str.maketrans("“”‘’", "\"\"''")


def unwrappings_of(pasted: str) -> list[str]:
    """A terminal may have broken a line between words, or inside one."""
    text = _COLOUR.sub("", pasted).replace("\0", "")
    text = _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text).translate(_PLAIN_QUOTES)
    return list(dict.fromkeys([_LINE_BREAK.sub(" ", text), _LINE_BREAK.sub("", text), "".join(text.splitlines())]))


def verdict_on_pasted(unwrappings: list[str]) -> Verdict | None:
    """None unless something knows the text, or it is at least a provider's refusal."""
    verdict = verdict_on(unwrappings)
    is_a_refusal = any(re.search(_SOME_REFUSAL, flattened(text)) for text in unwrappings)
    return verdict if verdict.rules or verdict.setup_error or is_a_refusal else None


def has_a_wrapper(unwrappings: list[str]) -> bool:
    return any(_WRAPPERS.search(flattened(text)) for text in unwrappings)
