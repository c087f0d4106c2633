"""Finds plain words first, and tries a pattern only there. That is many times quicker than searching with it."""

import re
import string
from collections.abc import Iterable, Iterator

_TO_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Text:
    def __init__(self, text: str) -> None:
        self.whole, self._lower = text, text.lower()
        if len(self._lower) != len(text):  # a few letters become two
            self._lower = text.translate(_TO_LOWER_CASE)

    def matches_after(self, starts: Iterable[str], rest: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """Of `rest`, wherever it follows one of the `starts`, which are in lower case."""
        lower = self._lower
        for start in [start for start in starts if start in lower]:
            at = 0
            while (at := lower.find(start, at)) >= 0:
                at += len(start)
                if match := rest.match(self.whole, at):
                    yield match
                    at = match.end()
