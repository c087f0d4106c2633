"""Takes a repaired log through the edges, and has the rules judge the result. The edges themselves check nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._engine import Consent, Treatment, treat
from sessiondoctor._formats.catalog import Child
from sessiondoctor._formats.vocabulary import EARLY_COMPACTION, NEWEST, known_types, row_types
from sessiondoctor._log import MALFORMED, Json, Log
from sessiondoctor._migrate import v0_to_v1, v1_to_v2, v2_to_v3, v3_to_v4
from sessiondoctor._results import Finding
from sessiondoctor._rules.exam import Exam


def _events(log: Log) -> Iterator[Json]:
    """A plugin's rows come along as ignorable, under a prefix if a later format gave their name a meaning."""
    own = row_types(log.version) | (EARLY_COMPACTION | {"steering/message"} if log.version == 0 else frozenset())
    for row in range(len(log.lines)):
        event = log.event(row)
        if log.version < 3 and event["type"] not in own:
            event["ignorable"] = True
            if event["type"] in known_types(NEWEST) | row_types(0):
                event["type"] = f"plugin:{event['type']}"
        yield event


def _header(header: Json, to: int) -> Json:
    new = {key: value for key, value in header.items() if key != "seedLength"} | {"version": to}
    if header["version"] < 2:
        new["isSeeded"] = "seedLength" in header
    if header["version"] < 3 and header.get("agentPreset") == "code":
        new["agentPreset"] = "ptc"
    return new


def convert(log: Log, to: int, children: Sequence[Child]) -> Log:
    events: Iterable[Json] = _events(log)
    for edge in (v0_to_v1, v1_to_v2, v2_to_v3)[log.version :]:
        events = edge.convert(log.header, events)
    if to == 4:
        events = v3_to_v4.convert(log.header, events, children)
    header, lines = _header(log.header, to), [dumps(event) for event in events]
    return Log(dumps(header), header, lines, range(2, len(lines) + 2))


def _keeps_messages(old: Exam, new: Exam) -> bool:
    before, after = Counter(old.kinds), Counter(new.kinds)
    counted = all(after[kind] >= before[kind] for kind in ("user/message", "assistant/message", "tool/result"))
    return counted and old.surface.message_ids <= new.surface.message_ids


def migrated(old: Exam, to: int, consent: Consent, children: Sequence[Child] = ()) -> Treatment:
    """Its problems are why the log cannot be migrated. Rows of the new log mean nothing to a user yet."""
    around = old.around._replace(target=to, children=lambda: children)
    try:
        log = convert(old.log, to, children)
    except MALFORMED:
        log = None
    result = treat(log, around, consent) if log else Treatment(None)
    if result.original is None or not _keeps_messages(old, result.exam or old):
        detail = "a row is too malformed to be converted without loss"
        return Treatment(None, standing=[Finding(rule="invalid-row", detail=detail, breaks=("upgrade",))])
    result.cured, result.standing = (
        [replace(finding, row=None, seq=None) for finding in findings] for findings in (result.cured, result.standing)
    )
    return result
