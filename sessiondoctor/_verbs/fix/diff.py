"""Lists the rows that a repair adds, changes, moves or removes, leaving out the renumbering."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from sessiondoctor._codec.jsjson import dumps, loads_object
from sessiondoctor._codec.values import Json
from sessiondoctor._formats.events import is_stand_in
from sessiondoctor._formats.messages import answered_id
from sessiondoctor._formats.references import without_numbering
from sessiondoctor._language import tr
from sessiondoctor._log import Log

_ABSENT = object()
_WIDTH = 160


def _shown(value: Any) -> str:
    text = tr("(nothing)") if value is _ABSENT else dumps(value).decode()
    return text if len(text) <= _WIDTH else text[:_WIDTH] + "..."


def _differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key, _ABSENT), new.get(key, _ABSENT), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, f"{path}[{index}]")
    elif old != new:
        yield f"    {path.lstrip('.')}: {_shown(old)} -> {_shown(new)}"


def _in_order(origins: list[int]) -> set[int]:
    """The longest run of rows that kept their order; the others moved."""
    tails: list[int] = []
    previous: dict[int, int | None] = {}
    for origin in origins:
        at = bisect_left(tails, origin)
        previous[origin] = tails[at - 1] if at else None
        tails[at : at + 1] = [origin]
    kept, last = set(), tails[-1] if tails else None
    while last is not None:
        kept.add(last)
        last = previous[last]
    return kept


def _summary(event: Json) -> str:
    if is_stand_in(event):
        return tr("{code} for {call}", code=event["data"]["error"]["code"], call=answered_id(event))
    return _shown(event.get("data"))


def _covered(event: Json) -> int:
    cited = event["data"].get("shadowedSeqs") if isinstance(event.get("data"), dict) else None
    return len(cited) if isinstance(cited, list) else 0


def row_changes(before: Log, after: Log) -> Iterator[str]:
    if before.header != after.header:
        yield "~ " + tr("line 1 header")
        yield from _differences(before.header, after.header)
    originals = dict(zip(before.origins, before.lines, strict=True))
    unmoved = _in_order(list(dict.fromkeys(origin for origin in after.origins if origin > 0)))
    last = 1
    for origin, line in zip(after.origins, after.lines, strict=True):
        old_line = originals.pop(origin, None)
        if old_line == line and origin in unmoved:
            last = origin
            continue
        new = loads_object(line) or {}
        if old_line is None:
            yield "+ " + tr("after line {line} {kind}", line=last, kind=new.get("type"))
            yield f"    {_summary(new)}"
            continue
        if origin not in unmoved:
            yield "> " + tr(
                "line {line} {kind} moves to after line {last}", line=origin, kind=new.get("type"), last=last
            )
        else:
            last = origin
        old = loads_object(old_line) or {}
        changes = list(_differences(without_numbering(old), without_numbering(new)))
        if _covered(old) != _covered(new):
            changes.append("    " + tr("covers {new} messages, not {old}", new=_covered(new), old=_covered(old)))
        if changes:
            yield "~ " + tr("line {line} {kind}", line=origin, kind=new.get("type"))
            yield from changes
    for origin, line in originals.items():
        kind = (loads_object(line) or {}).get("type", tr("(not JSON)"))
        yield "- " + tr("line {line} {kind}", line=origin, kind=kind)
