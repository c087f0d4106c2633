"""What a rule reports: the fault, who suffers from it, and the edits that cure it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from sessiondoctor._edit import Edit
from sessiondoctor._results import Consequence

# Cures that finish what a lossy cure began; allowing that one allows these.
FOLLOW_UPS = frozenset({
    "bad-citation", "bad-replacement", "broken-record", "chunk-provenance", "inbox-splice", "late-event",
    "orphan-result", "prompt-before-step", "retry-chain", "seed-marker", "stream-mismatch", "system-head",
    "title-citations", "turn-structure", "unadvertised-call",
})  # fmt: skip


class Impact(NamedTuple):
    """What breaks under the log's own release, and the first newer format whose release objects."""

    now: tuple[Consequence, ...] = ()
    upgrade_to: int | None = None

    def __or__(self, other: "Impact") -> "Impact":
        return Impact(tuple(dict.fromkeys(self.now + other.now)), self.upgrade_to or other.upgrade_to)

    def breaks(self, target: int) -> tuple[Consequence, ...]:
        return (*self.now, "upgrade") if self.upgrade_to and self.upgrade_to <= target else self.now


HARMLESS = Impact()
NO_LIST = Impact(("list", "open"))
NO_OPEN = Impact(("open",))
NO_SEND = Impact(("send",))
LOSES_HISTORY = Impact(("history",))


@dataclass
class Issue:
    rule: str
    row: int | None
    detail: str
    impact: Impact | None  # None makes it a note
    edits: Iterable[Edit] | None = None  # a generator, so that a cure is built only when it runs
    cure: str | None = None
    loses: str | None = None  # makes the cure opt-in
    migrate: bool = False  # the old log stays as it is; the edits, if any, are for its conversion
    blocks: bool = False  # until it is cured, later rules would misread the log
    unlocks: frozenset[str] = frozenset()
    advice: str | None = None
    quote: str | None = None
    line: int | None = None  # for faults that are in no row


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
