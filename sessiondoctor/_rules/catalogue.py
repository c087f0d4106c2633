"""Looks rules up in catalogue.toml, by name or by an error that a user saw."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from sessiondoctor._errors import DoctorError

Kind = Literal["safe", "opt-in", "safe or opt-in", "migrate", "manual", "note"]


class Rule(NamedTuple):
    name: str
    family: str
    kind: Kind
    cause: str
    cure: str
    loses: str | None = None
    errors: Sequence[str] = ()


@cache
def rules() -> dict[str, Rule]:
    import tomllib

    families = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Rule(name, family, **text) for family, members in families.items() for name, text in members.items()}


_TOPICS = r"image|webp|图片|图像|\b413\b|context (?:length|window)|too long"


def _flattened(text: str) -> str:
    """A pasted error may be wrapped, or quoted inside JSON."""
    return " ".join(text.replace("\\", "").casefold().split())


def _phrases(rule: Rule, flattened: str) -> list[str]:
    return [phrase for phrase in rule.errors if _flattened(phrase) in flattened]


def rules_for_error(text: str) -> list[str]:
    """The closest match first."""
    flattened = _flattened(text)
    fit = {name: max(map(len, _phrases(rule, flattened)), default=0) for name, rule in rules().items()}
    return sorted((name for name in fit if fit[name]), key=lambda name: -fit[name])


def known_phrases(text: str) -> list[str]:
    flattened = _flattened(text)
    found = [phrase for rule in rules().values() for phrase in _phrases(rule, flattened)]
    return list(dict.fromkeys(found + re.findall(_TOPICS, flattened)))


def unknown_rule(name: str) -> DoctorError:
    from difflib import get_close_matches

    nearest = get_close_matches(name.lower().replace("_", "-"), rules(), n=1, cutoff=0.4)
    hint = f"did you mean {nearest[0]}?" if nearest else "`doctor explain` lists them."
    return DoctorError(f"there is no rule {name}; {hint}")


def checked_names(given: Iterable[str], also: str | None = None) -> frozenset[str]:
    """Each item may itself be a list with commas."""
    names = frozenset(name.strip() for item in given for name in item.split(","))
    if names and (unknown := names.difference(rules(), [also])):
        raise unknown_rule(min(unknown))
    return names
