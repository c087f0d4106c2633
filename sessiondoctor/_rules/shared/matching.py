"""Looks rules up by an error that a user saw."""

import re

from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.rule import AnyRule

_VARYING = re.compile(r"[0-9a-f-]{8,}|\w*\d\w*", re.IGNORECASE | re.ASCII)
# Gateways often report these with a code that says nothing.
ACCOUNT_ERRORS = (
    r"api[ _-]?key|unauthori[sz]ed|insufficient[ _](?:balance|quota|credits?)|\bquota\b|rate[ _-]?limit"
    r"|too many requests|credit balance|余额不足|额度|限流|请求过于频繁"
)
SERVICE_ERRORS = (
    r"econn(?:reset|refused)|etimedout|enotfound|fetch failed|socket hang up|timed out|connection error|overloaded"
    r"|service unavailable|bad gateway|model[ _]not[ _](?:found|exist)|服务繁忙"
)


def gist(message: object) -> str:
    """An error without its request ids and counts."""
    return _VARYING.sub("#", str(message))


def account_or_service_phrases(text: str) -> list[str]:
    """Those that blame the account or the service."""
    return re.findall(ACCOUNT_ERRORS, text, re.IGNORECASE) + re.findall(SERVICE_ERRORS, text, re.IGNORECASE)


def flattened(text: str) -> str:
    """A pasted error may be wrapped, or quoted inside JSON."""
    return " ".join(text.replace("\\", "").replace("`", "").casefold().split())


def _phrases_in(flat: str, rule: AnyRule) -> list[str]:
    """The rule's errors that the text holds. One that only fits the rule's pattern counts as its first."""
    if found := [phrase for phrase in rule.errors if flattened(phrase) in flat]:
        return found
    return list(rule.errors[:1]) if rule.pattern and re.search(rule.pattern, flat) else []


def rules_for_error(text: str) -> list[AnyRule]:
    """For an error as a log records it."""
    flat = flattened(text)
    return [rule for rule in rules().values() if _phrases_in(flat, rule)]


def known_phrases(text: str) -> list[str]:
    """All that a diagnosis takes from an error's words."""
    flat = flattened(text)
    found = [phrase for rule in rules().values() for phrase in _phrases_in(flat, rule)]
    return list(dict.fromkeys(found + account_or_service_phrases(text)))
