"""Looks rules up by an error that a user saw."""

import re

from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.rule import Rule

_TOPICS = r"image|webp|图片|图像|\b413\b|context (?:length|window)|too long"
_VARYING = re.compile(r"[0-9a-f-]{8,}|\w*\d\w*", re.IGNORECASE)


def gist(message: object) -> str:
    """An error without its request ids and counts."""
    return _VARYING.sub("#", str(message))


def _flattened(text: str) -> str:
    """A pasted error may be wrapped, or quoted inside JSON."""
    return " ".join(text.replace("\\", "").casefold().split())


def phrases_in(text: str, rule: Rule) -> list[str]:
    flattened = _flattened(text)
    return [phrase for phrase in rule.errors if _flattened(phrase) in flattened]


def rules_for_error(text: str) -> list[Rule]:
    """The closest match first."""
    fit = {rule: max(map(len, phrases_in(text, rule)), default=0) for rule in rules().values()}
    return sorted((rule for rule in fit if fit[rule]), key=lambda rule: -fit[rule])


def known_phrases(text: str) -> list[str]:
    found = [phrase for rule in rules().values() for phrase in phrases_in(text, rule)]
    return list(dict.fromkeys(found + re.findall(_TOPICS, _flattened(text))))
