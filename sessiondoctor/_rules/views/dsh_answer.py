"""What the user's own dsh said of a copy of a session."""

from collections.abc import Mapping
from enum import IntEnum, auto
from typing import NamedTuple

from sessiondoctor._results import Consequence


class Trial(IntEnum):
    """In the order in which a session meets them."""

    LIST = auto()
    OPEN = auto()
    VIEWS = auto()
    REQUEST = auto()  # dsh builds one
    PAIRING = auto()  # and in it calls and results pair up, as every provider demands
    REOPEN = auto()  # after that turn


class Refusal(NamedTuple):
    trial: Trial
    error: str  # without any text of the conversation

    @property
    def breaks(self) -> tuple[Consequence, ...]:
        return ("list", "open") if self.trial is Trial.LIST else ("open",) if self.trial <= Trial.VIEWS else ("send",)


class DshAnswer(NamedTuple):
    refusal: Refusal | None = None
    rows: Mapping[str, int] = {}  # how many it read of each type
    shapes: frozenset[str] | None = None  # in words, those of its request that some servers refuse; None if not built
    views: frozenset[str] = frozenset()  # those that it computed
    plugins: tuple[str, ...] = ()  # the user's, which it went without

    def is_worse_than(self, other: "DshAnswer") -> bool:
        return self.refusal is not None and (other.refusal is None or self.refusal.trial < other.refusal.trial)
