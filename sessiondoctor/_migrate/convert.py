"""Takes a repaired log from one format to the next until it reaches the target. The converters check nothing.

The converter from vA to vB is the module `vA_to_vB`, with the functions `header` and `events`.
"""

from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import pairwise

from sessiondoctor._codec.jsjson import loads
from sessiondoctor._codec.values import MALFORMED, Json
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats.catalog import Child
from sessiondoctor._formats.format import FORMATS, Format
from sessiondoctor._formats.newer import LATER_TYPES
from sessiondoctor._formats.skimming import WORTH_SKIMMING, dumps_with_raw_meta, result_with_raw_meta
from sessiondoctor._formats.vocabulary import EARLY_TYPES
from sessiondoctor._language import tr
from sessiondoctor._log import Log
from sessiondoctor._replay.replay import Replay


def _events(log: Log, rows_read: list[int]) -> Iterator[Json]:
    """A plugin's rows come along as ignorable, under a prefix if a format up to dsh 0.2.1's uses their name."""
    log_format = log.format
    own = log_format.row_types | EARLY_TYPES if log_format.has_early_shapes else log_format.row_types
    may_skim = not log_format.has_early_shapes  # those are told by a schema, which needs the whole row
    for row, line in enumerate(log.lines):
        rows_read.append(row)
        skimmed = result_with_raw_meta(line) if may_skim and len(line) > WORTH_SKIMMING else None
        event = skimmed or loads(line)
        if log_format.upgrade_wants_exact_rows and event["type"] not in own:
            event["ignorable"] = True
            if event["type"] not in LATER_TYPES and any(event["type"] in other.row_types for other in FORMATS):
                event["type"] = f"plugin:{event['type']}"
        yield event


def convert(replay: Replay, to: Format, children: Sequence[Child] = ()) -> Log:
    rows_read: list[int] = []
    log = replay.log
    header, events = log.header, _events(log, rows_read)
    for old, new in pairwise((log.format, *log.format.upgrades_to(to))):
        converter = import_module(f"{__package__}.v{old.number}_to_v{new.number}")
        events = converter.events(header, events, children)
        header = converter.header(header) | {"version": new.number}
    try:
        return Log.new(header, map(dumps_with_raw_meta, events))
    except MALFORMED:
        # Only a row that is known to be malformed may be blamed; anything else is a bug of ours.
        odd_rows = {*replay.suspects, *replay.unknown, *replay.bad_lines}
        if rows_read and rows_read[-1] in odd_rows:
            raise CannotFix(
                tr("line {line} is too malformed to be converted", line=log.line_number(rows_read[-1]))
            ) from None
        raise
