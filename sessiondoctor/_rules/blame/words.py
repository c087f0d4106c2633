"""Decides from an error's text alone whose fault it is, for `scan` and `explain`. A log may overrule that."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from sessiondoctor._limits import FEWEST_TOKENS
from sessiondoctor._results import Blame
from sessiondoctor._rules.blame import setup_errors
from sessiondoctor._rules.blame.error_words import both_ends, flattened, status_in
from sessiondoctor._rules.blame.setup_errors import SETUP_ERRORS, SetupError, Weight
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._rules.shared.context_window import Window, window_in

SMALLEST_PROMPT = 5500  # the tokens of dsh's prompt and tools, with no plugin and no instructions
_CODE = r"[A-Z][A-Z_]{3,}"


if TYPE_CHECKING:
    from sessiondoctor._rules.blame.setup_errors import SetupError


class Verdict(Struct, frozen=True):
    blame: Blame
    rules: Sequence[AnyRule] = ()  # those that know the error, the likeliest first
    setup_error: "SetupError | None" = None  # unless the blame is `setup`, it is only what else may give this error
    is_from_other_sessions: bool = False


def _longest_match(pattern: str | None, readings: Sequence[str]) -> int:
    matches = (re.search(pattern, reading) for reading in readings) if pattern else ()
    return max((len(match[0]) for match in matches if match), default=0)


def _phrases_in(reading: str, rule: AnyRule) -> list[str]:
    squeezed = reading.replace(" ", "")  # a terminal may have broken a line anywhere
    return [phrase for phrase in rule.errors if flattened(phrase).replace(" ", "") in squeezed]


def _fit(rule: AnyRule, readings: Sequence[str]) -> int:
    """How many characters of the error the rule knows."""
    if rule.is_ruled_out_by and any(map(rule.is_ruled_out_by, readings)):
        return 0
    return max([*map(len, _phrases_in(readings[0], rule)), _longest_match(rule.pattern, readings)])


def _rules_for(readings: Sequence[str]) -> list[AnyRule]:
    fits = {rule: fit for rule in rules().values() if (fit := _fit(rule, readings))}
    return sorted(fits, key=lambda rule: (-fits[rule], not rule.is_the_usual_cause))


def _setup_errors_for(readings: Sequence[str], codes: set[str], status: int | None) -> list[SetupError]:
    """The errors of the setup that match, the strongest evidence first."""
    fitting = [
        error
        for error in SETUP_ERRORS
        if _longest_match(error.pattern, readings) or codes & set(error.codes.split()) or status in error.statuses
    ]
    return sorted(fitting, key=lambda error: -error.weight)


def why_nothing_fits(window: Window, fixed_tokens: float) -> SetupError | None:
    """`fixed_tokens` are what every request holds, whatever its history."""
    needed = fixed_tokens + FEWEST_TOKENS  # by the smallest history that can be made
    if window.limit is None or window.limit - window.reserved > needed:
        return None
    if window.limit > needed:
        return setup_errors.OUTPUT_LIMIT_TOO_LARGE
    return setup_errors.WINDOW_TOO_SMALL


def verdict_of_window(known: Sequence[AnyRule], window: Window, fixed_tokens: float) -> Verdict:
    """For an error that says that the request is too long."""
    setup_error = why_nothing_fits(window, fixed_tokens)
    if setup_error is None:
        return Verdict("history", known)
    if window.is_a_rate:  # such a limit is often not held to, and then a new chat does get through
        return Verdict("unknown", known, setup_errors.RATE_LIMIT)
    return Verdict("setup", known, setup_error)


def is_about_length(known: Sequence[AnyRule]) -> bool:
    return any(rule.is_about_length for rule in known)


def verdict_on(spellings: Sequence[str], code: str | None = None, status: int | None = None) -> Verdict:
    """`spellings` are ways to read one error. Where its code or its status is not given, the text may hold it."""
    text = both_ends(spellings[0])
    status = status or status_in(text)
    readings = [flattened(both_ends(spelling)) for spelling in spellings]
    known = _rules_for([f"{str(code).casefold()} ({status}) {reading}" for reading in readings])
    found = _setup_errors_for(readings, {code} if code else set(re.findall(_CODE, text)), status)
    window = window_in(text)
    if is_about_length(known) and window.limit and window.requested:
        # It may name the output limit too, but its numbers tell which of the two is too large.
        found = [error for error in found if error is not setup_errors.OPTION]

    if found and (found[0].weight >= Weight.OVER_RULES or not known):
        # A model that takes no images refuses one in the history as much as one in a new prompt.
        is_open = found[0].weight is Weight.HINT or found[0] is setup_errors.NO_VISION
        return Verdict("unknown" if is_open else "setup", (), found[0])
    if not known:
        return Verdict("unknown")
    if any(rule.is_outside_history for rule in known):
        return Verdict("setup", known)
    if setup_errors.NETWORK in found and not any(rule.explains_failures for rule in known):
        return Verdict("unknown", known, setup_errors.NETWORK)  # dsh reports some faults of a log as a lost connection
    return verdict_of_window(known, window, SMALLEST_PROMPT) if is_about_length(known) else Verdict("history", known)


def known_words(message: str) -> list[str]:
    """Words of our own that get the same verdict as this error, for a log that must hold none of the user's."""
    verdict, reading = verdict_on([message]), flattened(both_ends(message))
    words = [str(status)] if (status := status_in(both_ends(message))) else []
    for rule in verdict.rules:
        words += _phrases_in(reading, rule) or rule.errors[:1]
    return [*words, verdict.setup_error.example] if verdict.setup_error else words
