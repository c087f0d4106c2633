"""Finds many known texts in another at once. The time does not grow with their number."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby

_START = 6  # characters by which a text is looked up
_SHORTEST_STUB = 10
_LAST_WORD = re.compile(r"([!-~]+?)(?:\.\.\.|…)?$")


def _as_a_tree(starts: list[str]) -> str:
    """A pattern that looks at each character once, unlike plain alternatives. `starts` are sorted."""
    if not starts[0]:
        return ""
    branches = groupby(starts, lambda start: start[0])
    return (
        "(?:" + "|".join(re.escape(first) + _as_a_tree([each[1:] for each in rest]) for first, rest in branches) + ")"
    )


class KnownTexts:
    def __init__(self, texts: Collection[str]) -> None:
        self._texts, self._sorted = set(texts), sorted(texts)
        self._pattern = re.compile(_as_a_tree(sorted({text[:_START] for text in texts})) if texts else "(?!)")
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for text in texts:
            self._lengths[text[:_START]].add(len(text))

    def _longest_at(self, text: str, at: int) -> int:
        starts = (text[at : at + size] for size in range(1, _START + 1))
        lengths = sorted((length for start in starts for length in self._lengths.get(start, ())), reverse=True)
        return next((length for length in lengths if text[at : at + length] in self._texts), 0)

    def places_in(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, the end and the text of each. A title or a quote may end in the middle of one."""
        at, tail = 0, max(len(text) - 300, 0)
        while hit := self._pattern.search(text, at):
            at = hit.start()
            if length := self._longest_at(text, at):
                yield at, at + length, text[at : at + length]
            elif at >= tail and (stub := _LAST_WORD.match(text, at)) and len(stub[1]) >= _SHORTEST_STUB:
                place = bisect_left(self._sorted, stub[1])
                following = self._sorted[place : place + 1]
                yield from ((*stub.span(1), whole) for whole in following if whole.startswith(stub[1]))
            at += length or 1
