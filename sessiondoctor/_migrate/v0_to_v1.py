"""v0 to v1: the early shapes become current. Seqs stay."""

from collections.abc import Iterable, Iterator

from sessiondoctor._formats import early
from sessiondoctor._log import Json


def convert(header: Json, events: Iterable[Json]) -> Iterator[Json]:
    modernise = early.Moderniser(header["id"])
    for event in events:
        if event["type"] in early.AFFECTED:
            modernise(event)
        yield event
