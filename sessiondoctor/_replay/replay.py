"""One pass over a log. It validates each row, and gathers for the rules what they need to know about the whole.

No payload is kept: holding every row parsed costs several times the log's size, and more time than parsing again.
"""

import re
import weakref
from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import cache
from typing import Any

import orjson

from sessiondoctor import _limits
from sessiondoctor._codec import jsjson
from sessiondoctor._codec.values import MALFORMED, Json, count, dig
from sessiondoctor._errors import OverLimit
from sessiondoctor._formats import constraints, early, newer, schemas
from sessiondoctor._formats.skimming import WORTH_SKIMMING, result_without_meta
from sessiondoctor._formats.vocabulary import PACKED
from sessiondoctor._language import tr
from sessiondoctor._log import Log
from sessiondoctor._replay.attempts import Attempts
from sessiondoctor._replay.calls import Calls
from sessiondoctor._replay.compactions import Compactions
from sessiondoctor._replay.inbox import Inbox
from sessiondoctor._replay.ledger import Ledger
from sessiondoctor._replay.rows import NO_SEQ, Handler, Rows
from sessiondoctor._replay.surface import Surface

# A row type's one shared name, its schema, its other constraint, and who follows it.
_Route = tuple[str, Callable[[Any], bool], constraints.Constraint | None, list[Handler]]
_MINUS_ZERO = re.compile(rb'[^{]*\{[^{]*"seq"\s*:\s*-0')  # dsh refuses it, and Python reads it as 0
_constraints = cache(constraints.as_written)


class Replay(Rows):
    def __init__(self, log: Log, arriving: Iterable[bytes] | None = None) -> None:
        """`arriving` yields the rows of a log that is still being read."""
        super().__init__(log)
        self.bad_lines: list[int] = []
        self.suspects: list[int] = []  # rows that are not as dsh writes them
        self.unknown: list[int] = []
        self.newer: list[int] = []  # rows of a payload version above ours: they are neither judged nor followed
        self.half_characters: set[int] = set()  # rows that may hold half a surrogate pair
        self.unfollowed: set[int] = set()  # rows too malformed for a tracker
        self.dense = True
        # With a cycle, each round of a repair would keep its copy of the log until the next garbage collection.
        rows = weakref.proxy(self)
        self.calls = Calls(rows)
        self.turns = self.calls.turns
        self.surface = Surface(rows, lambda row: rows.current_event(row))
        self.attempts = Attempts(rows, self.turns)
        self.compactions = Compactions(rows, self.turns)
        self.inbox = Inbox()
        self.ledger = Ledger(rows, self.turns, self.surface)
        self._modernised: dict[int, Json] = {}
        self.events = self._read(log.lines if arriving is None else arriving)
        self.attempts.abandon()
        self.compactions.finish()
        self.ledger.finish()

    @property
    def inherited(self) -> int:
        return self.ledger.inherited

    def current_event(self, row: int) -> Json:
        """A row as today's dsh reads it."""
        if row in self._modernised:  # ids that depend on earlier rows cannot be worked out again here
            return deepcopy(self._modernised[row])
        event = self.log.event(row)
        if self.format.has_early_shapes and self.kinds[row] in early.AFFECTED:
            early.Moderniser(self.log.header["id"])(event)
        return event

    def _read(self, lines: Iterable[bytes]) -> int:
        trackers = (self.turns, self.calls, self.surface, self.attempts, self.compactions, self.inbox, self.ledger)
        tables = [tracker.handlers() for tracker in trackers]
        routes: dict[str, _Route] = {}
        known = self.format.row_types
        versioned = newer.HIGHEST_VERSIONS if self.format.has_later_shapes else {}
        modernise = early.Moderniser(self.log.header["id"]) if self.format.has_early_shapes else None
        may_skim = modernise is None  # a modernised row may be kept, and must be whole
        kinds, seqs, loads = self.kinds, self.seqs, orjson.loads
        expected = 0
        for row, line in enumerate(lines):
            skimmed = result_without_meta(line) if len(line) > WORTH_SKIMMING and may_skim else None
            try:
                event = skimmed or loads(line)
            except orjson.JSONDecodeError:
                event = jsjson.loads_object(line)
                self.half_characters.add(row)
            if type(event) is not dict:
                self._bad_line(row)
                continue
            kind = event.get("type")
            if type(kind) is not str:
                kind = ""
            elif modernise and kind in early.AFFECTED:
                modernise(event)
                kind = event["type"]
            route = routes.get(kind)
            if route is None and kind in known:
                followers = [table[kind] for table in tables if kind in table]
                checker = schemas.checker("session", self.format, kind)
                route = routes[kind] = kind, checker, _constraints(self.format).get(kind), followers
            if route and kind in PACKED:
                seq, width = event.get("seq0"), self._width(row, event)
            else:
                seq, width = event.get("seq"), 1
            if row == 0 and _MINUS_ZERO.match(line):
                seq = None
            if type(seq) is not int or seq != expected:
                seq = count(seq)
                self.dense = self.dense and seq == expected
            seqs.append(NO_SEQ if seq is None else seq)
            expected += width
            if route is None:
                kinds.append(kind)
                self.unknown.append(row)
                continue
            kind, checker, constraint, followers = route
            kinds.append(kind)
            if kind in versioned and newer.has_newer_version(event):
                self.newer.append(row)
                continue
            try:
                sound = checker(event) and (constraint is None or constraint(event))
            except ValueError:  # half a surrogate pair where Rust needs a string
                sound = False
            if not sound:
                self.suspects.append(row)
                if modernise and kind in early.AFFECTED:
                    self._modernised[row] = event
            data = event.get("data")
            for follow in followers:
                try:
                    follow(row, event, data)  # type: ignore[arg-type]
                except MALFORMED:
                    self.unfollowed.add(row)
        return expected

    def _width(self, row: int, event: Json) -> int:
        members = dig(event, "data", "args" if event["type"] == "tool-call-chunks" else "texts")
        width = self.widths[row] = len(members) if isinstance(members, list) and members else 1
        return width

    def _bad_line(self, row: int) -> None:
        self.bad_lines.append(row)
        self.kinds.append("")
        self.seqs.append(NO_SEQ)
        if len(self.bad_lines) > _limits.BAD_LINES:
            raise OverLimit(tr("it has more than {limit:,} lines that are not JSON objects", limit=_limits.BAD_LINES))
