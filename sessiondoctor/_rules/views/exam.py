"""What the checks of rows look at: one replay of the log, and its context."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from sessiondoctor._codec.jsjson import is_utf8
from sessiondoctor._codec.values import Json
from sessiondoctor._errors import CannotFix
from sessiondoctor._formats import constraints, newer, schemas
from sessiondoctor._formats.format import V4
from sessiondoctor._formats.messages import call_line
from sessiondoctor._language import tr
from sessiondoctor._log import Log
from sessiondoctor._replay.calls import Call, by_reply
from sessiondoctor._replay.replay import Replay
from sessiondoctor._replay.rows import NO_SEQ
from sessiondoctor._rules.fault import HARMLESS, NO_OPEN, NO_SEND, Impact
from sessiondoctor._rules.views.context import LogContext

_Result = TypeVar("_Result")


class Exam(Replay):
    def __init__(self, log: Log, context: LogContext, arriving: Iterable[bytes] | None = None) -> None:
        super().__init__(log, arriving)
        self.context = context
        self._shared: dict[Callable[..., Any], Any] = {}

    def shared(self, analysis: Callable[["Exam"], _Result]) -> _Result:
        """The result of an analysis that several rules need, worked out once."""
        if analysis not in self._shared:
            self._shared[analysis] = analysis(self)
        result: _Result = self._shared[analysis]
        return result

    @property
    def impact_once_checked(self) -> Impact:
        """The impact of a fault that only the readers and converters that check lifecycles look for."""
        if self.format.checks_lifecycles:
            return NO_OPEN
        return Impact(upgrade_to=self.format.first_to_check_lifecycles)

    @property
    def impact_once_dsh_builds_requests(self) -> Impact:
        """The impact of content that older releases pass on or leave out, and that fails the turn from 0.2."""
        return NO_SEND if self.format.builds_requests_itself else Impact(upgrade_to=V4)

    @property
    def has_newer_origin(self) -> bool:
        return self.format.has_later_shapes and newer.has_newer_origin(self.log.header)

    def impact_if_visible(self, row: int) -> Impact:
        """A release that checks lifecycles never gets as far as sending the row."""
        return NO_SEND if row in self.visible and not self.format.checks_lifecycles else HARMLESS

    @cached_property
    def ascends(self) -> bool:
        """Whether seqs only go up, so that a reference can mean only one row."""
        return self.dense or (
            NO_SEQ not in self.seqs and all(self.seq_after(row) <= seq for row, seq in enumerate(self.seqs[1:]))
        )

    @cached_property
    def garbled(self) -> list[int]:
        """The rows that dsh reads with U+FFFD in place of some bytes."""
        candidates = sorted(self.half_characters.difference(self.bad_lines))
        return [row for row in candidates if not is_utf8(self.log.lines[row])]

    @cached_property
    def visible(self) -> set[int]:
        return set(self.surface.nodes)

    @cached_property
    def calls_by_reply(self) -> dict[int, list[Call]]:
        return by_reply(self.calls.all)

    @cached_property
    def _rewrites(self) -> dict[int, int]:
        return {span[0]: row for row, span in self.surface.spans.items() if self.kinds[row] == "tool/result"}

    def versions_of(self, result_row: int | None) -> Iterator[int]:
        """A result, then each row that has replaced its content."""
        while result_row is not None:
            yield result_row
            result_row = self._rewrites.get(result_row)

    def started(self, calls: Iterable[Call]) -> tuple[str, ...]:
        """A line for each of these calls that dsh had begun to run."""
        return tuple(call_line(self.log.event(call.call_row)["data"]) for call in calls if call.call_row is not None)

    def schema_name(self, kind: object) -> str:
        return kind if isinstance(kind, str) and kind in self.format.row_types else "unknown"

    def failed_tier(self, event: Json) -> schemas.Tier | None:
        """`readable` if the log's own release refuses this row, `upgradable` if only a newer one does."""
        name = self.schema_name(event.get("type"))
        tiers: dict[schemas.Tier, dict[str, constraints.Constraint]] = {"readable": constraints.for_reading()}
        if not self.format.checks_lifecycles:
            tiers["upgradable"] = constraints.for_upgrading(self.format)
        for tier, further in tiers.items():
            if not schemas.conforms(tier, self.format, name, event) or not further.get(name, bool)(event):
                return tier
        return None

    @cached_property
    def refused(self) -> dict[int, Impact]:
        """The rows that a release up to the target refuses for their shape."""
        found = {}
        for row in sorted({*self.suspects, *self.unknown, *self.unfollowed}):
            tier = self.failed_tier(self.current_event(row))
            if tier or row in self.unfollowed:
                found[row] = NO_OPEN if tier == "readable" else self.impact_once_checked
        return {row: impact for row, impact in found.items() if impact.breaks(self.context.target_format)}

    def refused_events(self, *kinds: str) -> Iterator[tuple[int, Json]]:
        return ((row, self.log.event(row)) for row in self.refused if self.kinds[row] in kinds)

    def require_sound(self, *rows: int | None) -> None:
        """For a cure that builds on these rows' members."""
        for row in rows:
            if row is not None and (row in self.unfollowed or self.refused.get(row) == NO_OPEN):
                raise CannotFix(
                    tr("line {line} is malformed, and must be repaired first", line=self.log.line_number(row))
                )
