"""Reads from an error how much the model takes, and how much it was sent."""

import re

from msgspec import Struct

_NUMBER = r"(\d[\d,]{2,14})(?!\d)"
_LIMITS = (
    rf"context (?:length|window|size|limit)(?: is| of| is only|:)? \(?{_NUMBER}(?! \+)",
    rf"(?:>|<=) {_NUMBER}",
    rf"(?:maximum|limit|allowed)(?: number of tokens| (?:input|prompt|model) length| length)?"
    rf"(?: is| of|:)? \(?{_NUMBER}",
    rf"(?:max_seq_len|max_model_len|n_ctx)\W{{1,3}}{_NUMBER}",
    rf"length should be \[\d+, {_NUMBER}",
    rf"(?:最大|上限)\D{{0,12}}{_NUMBER}",
)
# Sizes that include what the request reserves for the reply, and those that do not.
_WHOLE_SIZES = (rf"requested(?: about| at least| a total of|:)? \(?{_NUMBER}(?! output)",)
_PROMPT_SIZES = (
    rf"{_NUMBER} (?:in the messages|inputs?`? tokens|tokens from the input)",
    rf"(?:resulted in|you sent|too long:|token count|contains|input is)(?: about| at least)? \(?{_NUMBER}",
    rf"(?:request|prompt|prompt_tokens|input|input length) \((?:length )?{_NUMBER}",
    rf"{_NUMBER} \+ \d+ >",
)
_RESERVED = (
    rf"{_NUMBER} (?:(?:tokens )?(?:in|for) the (?:completion|output)|output tokens|`?max_new_tokens)",
    rf"tokens\W? is too large: {_NUMBER}",
    rf"\d \+ {_NUMBER} >",
)
# Some providers end every error with its number.
_NUMBER_OF_THE_ERROR = r"\(\d{3,6}\)(?=\W*(?:$|,))"
FILLED_AT_MOST = 0.6  # of the room, so that there is some left to go on, and for dsh to compact


class Window(Struct, frozen=True):
    """In the provider's tokens."""

    limit: int | None = None
    requested: int | None = None  # without what is reserved, if the error tells that apart
    reserved: int = 0  # for the reply
    is_a_lower_bound: bool = False  # vLLM stops counting at its limit, so the request may be far larger
    is_a_rate: bool = False  # the limit is one of tokens a minute


def _number(patterns: tuple[str, ...], error: str) -> int | None:
    matches = (re.search(pattern, error, re.IGNORECASE) for pattern in patterns)
    return next((int(match[1].replace(",", "")) for match in matches if match), None)


def window_in(error: str) -> Window:
    reserved, whole = _number(_RESERVED, error) or 0, _number(_WHOLE_SIZES, error)
    requested = _number(_PROMPT_SIZES, error) or (whole - reserved if whole and whole > reserved else None)
    limit = _number(_LIMITS, error if requested else re.sub(_NUMBER_OF_THE_ERROR, "", error))
    is_a_lower_bound = re.search(r"(?i)(?:at least|more than|over) \(?\d[\d,]{2}", error) is not None
    return Window(limit, requested, reserved, is_a_lower_bound, is_a_rate="per min" in error.casefold())
