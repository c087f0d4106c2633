"""Small helpers for the sentences that users read."""

import re
from collections.abc import Iterable
from datetime import timedelta

from sessiondoctor._language import CHINESE, catalogue, language, tr

_IDENTIFIER = re.compile(r"[\w@:./-]{1,80}", re.ASCII)
_PARTICIPLES = {
    "Gave": "given",
    "Hid": "hidden",
    "Showed": "shown",
    "Took": "taken",
    "Went": "gone",
    "Wrote": "written",
}


def plural(number: int, noun: str) -> str:
    """Chinese puts a measure word between the two, so the catalogue has a pattern for each noun."""
    english = f"{{number}} {noun}"
    translated = catalogue(language()).gettext(english)
    ending = "s" if translated == english and number != 1 else ""
    return translated.format(number=f"{number:,}") + ending


def with_commas(items: Iterable[str]) -> str:
    return tr(", ").join(items)


def listed(items: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = list(items) or [""]
    return (
        tr("{others} and {last}", others=("、" if language() == CHINESE else ", ").join(others), last=last)
        if others
        else last
    )


def sentences(*parts: str | None) -> str:
    """Chinese leaves no space between sentences."""
    return ("" if language() == CHINESE else " ").join(filter(None, parts))


def turns_from(first: int, last: int) -> str:
    return tr("turn {number}", number=first) if first == last else tr("turns {first} to {last}", first=first, last=last)


def would_have(done: str) -> str:
    """A cure's summary, which starts with a verb in the past tense, as a dry run says it."""
    verb, space, rest = done.partition(" ")
    participle = _PARTICIPLES.get(verb, verb[:1].lower() + verb[1:])
    return tr("Would have {done}", done=participle + space + rest)


def identifier(value: object) -> str:
    """The name of a type, a member or a plugin. It comes from a log, and a report must hold no conversation."""
    return value if isinstance(value, str) and _IDENTIFIER.fullmatch(value) else tr("(unprintable)")


SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def duration_in_words(span: timedelta) -> str:
    """As the command line takes it, such as 30d."""
    seconds = round(span.total_seconds())
    unit = next(unit for unit in ("dhs" if seconds else "s") if seconds % SECONDS_PER_UNIT[unit] == 0)
    return f"{seconds // SECONDS_PER_UNIT[unit]}{unit}"


def disk_size(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 999_500 else f"{size / 1e3:.0f} kB"
