"""Takes an error's text apart: its reason, its status, and what stays the same from one request to the next."""

import re

from sessiondoctor._codec import jsjson

_LONGEST = 25_000  # characters that are read at each end of an error
_VARYING = r"(?ai)[0-9a-f-]{8,}|\w*\d\w*"
_STATUS = r"(?i)(?:^|[^\x00-\x7f] ?|turn failed|(?:error|failed) \(|http |status:? )([45]\d\d)(?![\d,.]\d| tokens|\w)"
_TEMPLATE_REASON = "Jinja Exception:"
_JSON_STRING = r'"(?:[^"\\]|\\.)*"'
_REASON_IN_JSON = rf'"(?:message|raw|detail|error|msg)"\s*:\s*({_JSON_STRING})'
COOLDOWN = r"no (?:healthy )?deployments available|cool(?:ing)?[ _-]?down|circuit[ _-]?breaker|no healthy upstream|冷却"
_TAG = r"<[/!a-zA-Z][^<>]*>"


def flattened(text: str) -> str:
    """Normalises an error for matching, since a pasted one may be wrapped, or quoted inside JSON."""
    return " ".join(text.replace("\\", "").replace("`", "").casefold().split())


def both_ends(message: str) -> str:
    """Cuts the middle out of a long error, which may repeat a whole request between its status and its reason."""
    return message if len(message) <= 2 * _LONGEST else f"{message[:_LONGEST]} {message[-_LONGEST:]}"


def gist(message: str) -> str:
    """An error without its request ids and counts."""
    return re.sub(_VARYING, "#", both_ends(message))


def status_in(message: str) -> int | None:
    found = re.search(_STATUS, message)
    return int(found[1]) if found else None


def _innermost_text(message: str) -> str:
    """Gateways wrap a provider's error in their own. The provider's says more, and so is the longer."""
    try:
        texts = [str(jsjson.loads(quoted)) for quoted in re.findall(_REASON_IN_JSON, message)]
    except ValueError:
        return message
    return _innermost_text(max(texts, key=len)) if any(texts) else message


def reason_in(message: str) -> str:
    """The part that says what is wrong, without the JSON, the HTML or the template's trace around it."""
    text = _innermost_text(both_ends(message)).rpartition(_TEMPLATE_REASON)[2]
    if "<html" in text.casefold():
        text = re.sub(_TAG, " ", text)
    return " ".join(text.split())
