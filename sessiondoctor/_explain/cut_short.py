"""Knows an error by a part of it: a chat shows only its start, and a screenshot may lack either end."""

import re

from sessiondoctor._rules.blame.error_words import flattened
from sessiondoctor._rules.registry import rules
from sessiondoctor._rules.rule import AnyRule

_FEWEST_CHARACTERS = 14  # of a phrase. Fewer are in too many other texts.
_MARKS_OF_A_CUT = r"^(?:\.{2,}|…)\s*|\s*(?:\.{2,}|…|\[truncated\])[\s\"')）]*$"


def _overlap(error: str, phrase: str) -> int:
    """How much of the phrase is at one of the error's ends."""
    lengths = range(len(phrase), _FEWEST_CHARACTERS - 1, -1)
    return next((n for n in lengths if error.endswith(phrase[:n]) or error.startswith(phrase[-n:])), 0)


def rules_for_a_part(pasted: str) -> list[AnyRule]:
    """The likeliest first."""
    error = re.sub(_MARKS_OF_A_CUT, "", flattened(pasted))

    def fit(rule: AnyRule) -> int:
        begun = (len(opening) for opening in rule.openings if flattened(opening) in error)
        return max([*begun, *(_overlap(error, flattened(phrase)) for phrase in rule.errors)], default=0)

    fits = {rule: length for rule in rules().values() if (length := fit(rule))}
    return sorted(fits, key=lambda rule: (-fits[rule], not rule.is_the_usual_cause))
