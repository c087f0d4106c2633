"""What a rule may look at: one replay of the log, and the facts about its surroundings that were handed in."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from sessiondoctor._formats import constraints, schemas
from sessiondoctor._formats.catalog import Child
from sessiondoctor._formats.vocabulary import NEWEST, row_types
from sessiondoctor._log import Json, Log
from sessiondoctor._replay.calls import Call
from sessiondoctor._replay.replay import Replay
from sessiondoctor._replay.rows import Breach
from sessiondoctor._rules.issue import HARMLESS, NO_OPEN, NO_SEND, Impact


class Surroundings(NamedTuple):
    target: int = NEWEST
    in_store: bool = False
    compressed: bool | None = None  # what the file's name promises, in a store
    named_version: int | None = None
    has_image: Callable[[Json], bool] | None = None  # None where no attachment store belongs with the log
    known_header: Callable[[], Json] = dict
    children: Callable[[], Sequence[Child]] = tuple


class Exam(Replay):
    def __init__(self, log: Log, around: Surroundings) -> None:
        super().__init__(log)
        self.around = around

    @property
    def audited(self) -> Impact:
        """The impact of a fault that only a v4 reader and the converters look for."""
        return NO_OPEN if self.version == NEWEST else Impact(upgrade_to=max(3, self.version + 1))

    def impact_of(self, breach: Breach) -> Impact:
        return NO_OPEN if breach.native else self.audited

    def if_visible(self, row: int) -> Impact:
        return NO_SEND if row in self.visible and self.version < NEWEST else HARMLESS

    @cached_property
    def visible(self) -> set[int]:
        return set(self.surface.nodes)

    @cached_property
    def calls_by_message(self) -> dict[int, list[Call]]:
        grouped: dict[int, list[Call]] = {}
        for call in self.calls.all:
            grouped.setdefault(call.message_row, []).append(call)
        return grouped

    @cached_property
    def _rewrites(self) -> dict[int, int]:
        return {span[0]: row for row, span in self.surface.spans.items() if self.kinds[row] == "tool/result"}

    def versions_of(self, result_row: int | None) -> Iterator[int]:
        """A result, then each row that has replaced its content."""
        while result_row is not None:
            yield result_row
            result_row = self._rewrites.get(result_row)

    def failed_tier(self, event: Json) -> schemas.Tier | None:
        """`readable` if the log's own release refuses this row, `upgradable` if only a newer one does."""
        kind = event.get("type")
        name = kind if isinstance(kind, str) and kind in row_types(self.version) else "unknown"
        tiers: dict[schemas.Tier, dict[str, constraints.Constraint]] = {"readable": constraints.for_reading()}
        if self.version < NEWEST:
            tiers["upgradable"] = constraints.for_upgrading(self.version)
        for tier, further in tiers.items():
            if not schemas.conforms(tier, self.version, name, event) or not further.get(name, bool)(event):
                return tier
        return None

    @cached_property
    def refused(self) -> dict[int, Impact]:
        """The rows that a release up to the target refuses for their shape."""
        found = {}
        for row in sorted({*self.suspects, *self.unknown, *self.unfollowed}):
            tier = self.failed_tier(self.current_event(row))
            if tier or row in self.unfollowed:
                found[row] = NO_OPEN if tier == "readable" else self.audited
        return {row: impact for row, impact in found.items() if impact.breaks(self.around.target)}

    def refused_events(self, *kinds: str) -> Iterator[tuple[int, Json]]:
        return ((row, self.log.event(row)) for row in self.refused if self.kinds[row] in kinds)
