"""Works out what a pasted error most likely means, from its words alone."""

import re
from typing import NamedTuple

from sessiondoctor._explain.external_errors import EXTERNAL_ERRORS, NETWORK, ExternalError
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.request import repeated_provider_error
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._rules.shared.matching import flattened

# What dsh puts around the error that names the cause.
_WRAPPERS = re.compile(
    r"failed validation|is corrupt|corrupt (?:zstandard )?session log|history unavailable|resume failed"
    r"|failed to (?:load history|observe|project|inspect)|this turn failed|历史加载失败|本轮运行失败|验证失败"
    r"|artifact remains unchanged|refuses th(?:is format|e transformed)"
)
_SOME_REJECTION = r"\b(?:400|422)\b|invalid_request"
_ESCAPED = re.compile(r"\\{1,4}u([0-9a-fA-F]{4})")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LINE_BREAK = re.compile(r"(?:(?<![ \t])[ \t]+)?(?:\r?\n|\\{1,4}n(?= ))[ \t>│]*")
_PLAIN_QUOTES = str.maketrans("“”‘’", "\"\"''")


class Guess(NamedTuple):
    rules: list[AnyRule]  # the likeliest first
    external_error: ExternalError | None  # beside rules, it is what else gives the same error
    is_only_a_wrapper: bool = False


def unwrappings_of(pasted: str) -> list[str]:
    """A terminal may have broken a line between words, or inside one."""
    text = _COLOUR.sub("", pasted).replace("\0", "")
    text = _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text).translate(_PLAIN_QUOTES)
    return list(dict.fromkeys([_LINE_BREAK.sub(" ", text), _LINE_BREAK.sub("", text), "".join(text.splitlines())]))


def _longest_match(pattern: str | None, readings: list[str]) -> int:
    if not pattern:
        return 0
    matches = (re.search(pattern, reading) for reading in readings)
    return max((len(match[0]) for match in matches if match), default=0)


def _fit(rule: AnyRule, readings: list[str]) -> int:
    """How many characters of the error the rule knows."""
    if rule.is_ruled_out_by and any(map(rule.is_ruled_out_by, readings)):
        return 0
    squeezed = readings[0].replace(" ", "")
    known = (len(phrase) for phrase in rule.errors if flattened(phrase).replace(" ", "") in squeezed)
    return max([*known, _longest_match(rule.pattern, readings)])


def guess_from(unwrappings: list[str]) -> Guess:
    readings = list(map(flattened, unwrappings))
    fits = {rule: fit for rule in rules().values() if (fit := _fit(rule, readings))}
    external_errors = [
        external_error for external_error in EXTERNAL_ERRORS if _longest_match(external_error.pattern, readings)
    ]
    if external_errors and (external_errors[0].outranks_rules or not fits):
        return Guess([], external_errors[0])
    if fits:
        ranked = sorted(fits, key=lambda rule: (-fits[rule], not rule.is_the_usual_cause))
        return Guess(ranked, NETWORK if NETWORK in external_errors else None)
    vague: list[AnyRule] = [repeated_provider_error.RULE] if _longest_match(_SOME_REJECTION, readings) else []
    return Guess(vague, None, is_only_a_wrapper=not vague and any(map(_WRAPPERS.search, readings)))
