"""Small helpers for the sentences that users read."""

from collections.abc import Iterable

from sessiondoctor._language import catalogue, language, tr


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
    return tr("{others} and {last}", others=with_commas(others), last=last) if others else last


def sentences(*parts: str | None) -> str:
    """Chinese leaves no space between sentences."""
    return tr(" ").join(filter(None, parts))


def turns_from(first: int, last: int) -> str:
    return tr("turn {number}", number=first) if first == last else tr("turns {first} to {last}", first=first, last=last)
