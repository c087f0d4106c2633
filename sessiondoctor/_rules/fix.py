"""A cure for a fault. It is only built once it may run, and then raises nothing but `CannotFix`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import Any

from msgspec import Struct

from sessiondoctor._rules.gaps import Gap

# Returns what the stage takes: edits to the rows, steps on the store's files, or the log's file read anew.
Build = Callable[[], Iterable[Any]]


class Safety(Enum):
    SAFE = auto()
    GUESS = auto()  # it keeps every message, but makes a choice that the log cannot confirm
    LOSSY = auto()


class Fix(Struct, frozen=True):
    """Faults whose fixes have the same `build` are cured together, or not at all."""

    summary: str
    build: Build | None  # None where converting the log is the cure
    safety: Safety = Safety.SAFE
    loses: str | None = None
    discards: Collection[int | Path] = ()  # the rows or files of which the audit may find something gone
    gaps: Sequence[Gap] = ()
    hides: Collection[int] = ()  # the rows that stay whole in the log, but leave the model's view
    needs_migration: bool = False  # the old log stays as it is, and the cure goes into the new one

    @classmethod
    def safe(cls, summary: str, build: Build) -> "Fix":
        return cls(summary, build)

    @classmethod
    def guess(cls, summary: str, build: Build, loses: str, gaps: Sequence[Gap] = ()) -> "Fix":
        return cls(summary, build, Safety.GUESS, loses, gaps=gaps)

    @classmethod
    def lossy(
        cls, summary: str, build: Build, loses: str, discards: Collection[int | Path] = (), gaps: Sequence[Gap] = ()
    ) -> "Fix":
        return cls(summary, build, Safety.LOSSY, loses, discards, gaps)

    @classmethod
    def hiding(cls, summary: str, build: Build, loses: str, rows: Collection[int]) -> "Fix":
        return cls(summary, build, Safety.LOSSY, loses, hides=rows)

    @classmethod
    def by_migration(cls, summary: str, build: Build | None = None) -> "Fix":
        return cls(summary, build, needs_migration=True)
