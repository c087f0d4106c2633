"""Chooses the language: by `--lang`, or else by the locale."""

import gettext
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise, takewhile

import click

from sessiondoctor._language import CATALOGUES, CHINESE, DOMAIN, ENGLISH, speaking

_LANGUAGES = (ENGLISH, CHINESE)
_WINDOWS_CHINESE = 0x04  # the primary language of a LANGID, which is its low ten bits

option = click.Option(
    ["--lang"],
    type=click.Choice(_LANGUAGES),
    expose_value=False,
    help="English or Chinese.  [default: as your locale]",
)


def _display_language() -> str:
    if sys.platform == "win32":
        import ctypes

        if ctypes.windll.kernel32.GetUserDefaultUILanguage() & 0x3FF == _WINDOWS_CHINESE:
            return CHINESE
    return ENGLISH


def _of_the_locale() -> str:
    """As gettext does it: the first variable that is set counts, and `LANGUAGE` may list several."""
    for name in "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG":
        if value := os.environ.get(name):
            wanted = (locale[:2].lower() for locale in value.split(":"))
            return next((code for code in wanted if code in _LANGUAGES), ENGLISH)
    return _display_language()


def chosen_by(words: Sequence[str]) -> str:
    """It looks ahead of the parser, because `--help` and the parser's own errors need the language too."""
    options = takewhile(lambda word: word != "--", words)
    parts = [part for word in options for part in word.split("=", 1)]
    given = [value for name, value in pairwise(parts) if name == "--lang" and value in _LANGUAGES]
    return given[-1] if given else _of_the_locale()


@contextmanager
def speaking_with_click(code: str) -> Iterator[None]:
    """click looks its own messages up in gettext's default domain, for the language in the environment."""
    domain, variable = gettext.textdomain(), os.environ.get("LANGUAGE")
    gettext.bindtextdomain(DOMAIN, CATALOGUES)
    gettext.textdomain(DOMAIN)
    os.environ["LANGUAGE"] = code
    try:
        with speaking(code):
            yield
    finally:
        gettext.textdomain(domain)
        if variable is None:
            del os.environ["LANGUAGE"]
        else:
            os.environ["LANGUAGE"] = variable
