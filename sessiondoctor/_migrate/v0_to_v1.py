"""v0 to v1: the early shapes become current. Seqs stay."""

from collections.abc import Iterable, Iterator, Sequence

from sessiondoctor._codec.values import Json
from sessiondoctor._formats import early
from sessiondoctor._formats.catalog import Child


def header(old: Json) -> Json:
    return old


def events(old_header: Json, old_events: Iterable[Json], children: Sequence[Child]) -> Iterator[Json]:
    modernise = early.Moderniser(old_header["id"])
    for event in old_events:
        if event["type"] in early.AFFECTED:
            modernise(event)
        yield event
