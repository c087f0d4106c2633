"""Reads from an error how much of a history the model takes."""

import re
from typing import NamedTuple

from sessiondoctor._codec.values import count, dig
from sessiondoctor._rules.views.exam import Exam

_NUMBER = r"(\d[\d,]{2,14})"
_LIMITS = (
    rf"context (?:length|window|size|limit)(?: is| of| is only|:)? \(?{_NUMBER}",
    rf"> {_NUMBER}",
    rf"(?:maximum|limit|allowed)(?: number of tokens| input length| prompt length| length)?(?: is| of|:)? \(?{_NUMBER}",
    rf"length should be \[\d+, {_NUMBER}",
    rf"(?:最大|上限)\D{{0,12}}{_NUMBER}",
)
_SIZES = (rf"(?:requested|resulted in|you sent|too long:|token count|contains)(?: about| at least)? \(?{_NUMBER}",)
_RESERVED = (rf"{_NUMBER} (?:in the (?:completion|output)|for the completion)",)
FILLED_AT_MOST = 0.6  # of the window, so that there is room to go on, and for dsh to compact


class Window(NamedTuple):
    """In the provider's tokens, and without what the request reserves for the reply."""

    limit: int | None
    requested: int | None


def _number(patterns: tuple[str, ...], error: str) -> int | None:
    matches = (re.search(pattern, error, re.IGNORECASE) for pattern in patterns)
    return next((int(match[1].replace(",", "")) for match in matches if match), None)


def window_in(error: str) -> Window:
    limit, requested, reserved = (_number(patterns, error) for patterns in (_LIMITS, _SIZES, _RESERVED))
    if reserved and limit and requested and reserved < min(limit, requested):
        return Window(limit - reserved, requested - reserved)
    return Window(limit, requested)


def configured_limit(exam: Exam) -> int | None:
    """What dsh believes of the model. Behind a gateway it is often too high."""
    contexts = exam.of_kind("request/context")
    return count(dig(exam.log.event(contexts[-1]), "data", "contextWindow")) if contexts else None
