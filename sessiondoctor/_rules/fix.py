"""A cure for a fault. It is only built once it may run, and then raises nothing but `CannotFix`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Generic

from msgspec import Struct

from sessiondoctor._rules.gaps import Gap

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    from sessiondoctor._edit.edits import Edit

    # What a fix builds: edits to the rows unless it says otherwise, or steps on a store, or a log's file read anew.
    Built = TypeVar("Built", covariant=True, default=Edit)
else:
    from typing import TypeVar

    Built = TypeVar("Built", covariant=True)

_Built = TypeVar("_Built")
Build = Callable[[], Iterable[Built]]


class Safety(Enum):
    SAFE = auto()
    GUESS = auto()  # it gives up nothing that is still there, but makes a choice that the log cannot confirm
    LOSSY = auto()


class Fix(Struct, Generic[Built], frozen=True):
    """Faults whose fixes have the same `build` are cured together, or not at all."""

    summary: str
    build: Build[Built] | None  # None where converting the log is the cure
    safety: Safety = Safety.SAFE
    loses: str | None = None
    discards: Collection[int | Path] = ()  # the rows or files of which the audit may find something gone
    gaps: Sequence[Gap] = ()
    hides: Collection[int] = ()  # the rows that stay whole in the log, but leave the model's view
    needs_migration: bool = False  # the old log stays as it is, and the cure goes into the new one

    @staticmethod
    def safe(summary: str, build: Build[_Built], gaps: Sequence[Gap] = ()) -> "Fix[_Built]":
        return Fix(summary, build, gaps=gaps)

    @staticmethod
    def guess(summary: str, build: Build[_Built], loses: str, gaps: Sequence[Gap] = ()) -> "Fix[_Built]":
        return Fix(summary, build, Safety.GUESS, loses, gaps=gaps)

    @staticmethod
    def lossy(
        summary: str, build: Build[_Built], loses: str, discards: Collection[int | Path] = (), gaps: Sequence[Gap] = ()
    ) -> "Fix[_Built]":
        return Fix(summary, build, Safety.LOSSY, loses, discards, gaps)

    @staticmethod
    def hiding(summary: str, build: Build[_Built], loses: str, rows: Collection[int]) -> "Fix[_Built]":
        return Fix(summary, build, Safety.LOSSY, loses, hides=rows)

    @staticmethod
    def by_migration(summary: str, build: Build[_Built] | None = None) -> "Fix[_Built]":
        return Fix(summary, build, needs_migration=True)
