"""The language of the text for people. Only the command line chooses one, so the API always speaks English."""

import gettext
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from sessiondoctor._own_command import USUAL, own_command, respelled

ENGLISH = "en"
CHINESE = "zh"
DOMAIN = "sessiondoctor"
CATALOGUES = Path(__file__).with_name("_locale")

_spoken = [ENGLISH]  # the last one counts


def language() -> str:
    return _spoken[-1]


def speak(code: str) -> None:
    _spoken.append(code)


@contextmanager
def speaking(code: str) -> Iterator[None]:
    speak(code)
    try:
        yield
    finally:
        _spoken.pop()


@cache
def catalogue(code: str) -> gettext.NullTranslations:
    return gettext.NullTranslations() if code == ENGLISH else gettext.translation(DOMAIN, CATALOGUES, [code])


def tr(message: str, /, **values: object) -> str:
    """The message in the user's language, with the values in place of its `{names}`."""
    translated = catalogue(language()).gettext(message) if message else ""
    if own_command() != USUAL:
        translated = respelled(translated, is_a_pattern=bool(values))
    return translated.format_map(values) if values else translated


def tr_later(message: str) -> str:
    """Marks a constant for the catalogue. No language is chosen yet at import, so `tr` is called where it is used."""
    return message
