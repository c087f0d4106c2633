"""`sourceEventSeqs` on disk: integers, mixed with inclusive `[first, last]` ranges."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from sessiondoctor import _limits
from sessiondoctor._codec.values import count
from sessiondoctor._errors import OverLimit
from sessiondoctor._language import tr

Span = tuple[int, int]


def _span(entry: Any) -> Span | None:
    first, last = map(count, entry if isinstance(entry, list) and len(entry) == 2 else (entry, entry))
    return None if first is None or last is None or first > last else (first, last)


def _is_one_run(cited: Any) -> bool:
    """dsh 0.1.1 lists every chunk of a reply singly, by the thousand."""
    first = cited[0] if isinstance(cited, list) and len(cited) > 8 else None
    return type(first) is int and first >= 0 and cited == list(range(first, first + len(cited)))


def spans(cited: Any) -> list[Span]:
    """The well-formed entries, in their order."""
    if _is_one_run(cited):
        return [(cited[0], cited[0] + len(cited) - 1)]
    return [span for span in map(_span, cited) if span] if isinstance(cited, list) else []


def has_range(cited: Any) -> bool:
    return isinstance(cited, list) and any(isinstance(entry, list) for entry in cited)


def ascend(cited: list[Span]) -> bool:
    return all(earlier[1] < later[0] for earlier, later in pairwise(cited))


def are_sound(cited: Any, own_seq: int) -> bool:
    if _is_one_run(cited):
        return bool(cited[-1] < own_seq)
    found = spans(cited)
    if not isinstance(cited, list) or len(found) != len(cited) or any(last >= own_seq for _, last in found):
        return False
    return ascend(found) if has_range(cited) else len(set(found)) == len(found)


def merged(cited: Iterable[Span]) -> list[Span]:
    runs: list[Span] = []
    for first, last in cited:
        if runs and runs[-1][1] + 1 == first:
            runs[-1] = (runs[-1][0], last)
        else:
            runs.append((first, last))
    return runs


def expand(cited: list[Span]) -> list[int]:
    if sum(last - first + 1 for first, last in cited) > _limits.RANGE_WIDTH:
        raise OverLimit(tr("one of its rows cites more than the limit of {limit:,} events", limit=_limits.RANGE_WIDTH))
    return [seq for first, last in cited for seq in range(first, last + 1)]


def written(cited: list[Span], *, ranges: bool) -> list[Any]:
    """Ranges only on request, since dsh 0.1.1 cannot read them, and only for three or more ascending seqs."""
    if not ranges or not ascend(cited):
        return expand(cited)
    entries: list[Any] = []
    for first, last in merged(cited):
        entries += [[first, last]] if last - first >= 2 else range(first, last + 1)
    return entries
