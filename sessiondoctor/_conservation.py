"""Proves, without asking any rule, that a repair kept what people, models and tools wrote."""

from collections.abc import Collection, Iterator

from sessiondoctor._codec.jsjson import loads_object, well_formed
from sessiondoctor._formats.builders import is_repair_result
from sessiondoctor._formats.messages import messages_in, texts_in
from sessiondoctor._log import Log


def _texts(line: bytes) -> Iterator[str]:
    event = loads_object(line) or {}
    if not is_repair_result(event):
        for message in messages_in(event):
            yield from map(well_formed, texts_in(message.get("content")))


def _same_payload(old: bytes, new: bytes) -> bool:
    start, stop = old.find(b'"data":'), old.rfind(b'"sourceEventSeqs":')
    same_type = old[: old.find(b'"seq')] == new[: new.find(b'"seq')]
    return (
        start >= 0 and same_type and new.startswith(old[start : stop if stop > start else None], new.find(b'"data":'))
    )


def first_loss(before: Log, after: list[Log], excused: Collection[int]) -> int | None:
    """The line of a row whose text is nowhere in the results. `after` starts with the log that keeps the origins."""
    descendants = dict(zip(after[0].origins, after[0].lines, strict=True))
    everything: set[str] | None = None
    for origin, old in zip(before.origins, before.lines, strict=True):
        new = descendants.get(origin, b"")
        if new is old or origin in excused or _same_payload(old, new):
            continue
        if missing := set(_texts(old)).difference(_texts(new)):
            everything = everything or {text for log in after for line in log.lines for text in _texts(line)}
            if not missing <= everything:
                return origin
    return None
