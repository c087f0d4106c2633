"""What a check yields: where the fault is, who suffers from it, and how it can be cured."""

from pathlib import Path
from typing import Generic

from msgspec import Struct

from sessiondoctor._formats.format import Format
from sessiondoctor._results import Blame, Consequence
from sessiondoctor._rules.fix import Built, Fix
from sessiondoctor._rules.gaps import Missing


class Impact(Struct, frozen=True):
    """What breaks under the log's own release, and the first newer format whose release objects."""

    now: tuple[Consequence, ...] = ()
    upgrade_to: Format | None = None

    def __or__(self, other: "Impact") -> "Impact":
        return Impact(tuple(dict.fromkeys(self.now + other.now)), self.upgrade_to or other.upgrade_to)

    def breaks(self, target_format: Format) -> tuple[Consequence, ...]:
        return (*self.now, "upgrade") if self.upgrade_to and target_format.reads(self.upgrade_to) else self.now


HARMLESS = Impact()
NO_LIST = Impact(("list", "open"))
NO_OPEN = Impact(("open",))
NO_SEND = Impact(("send",))
LOSES_HISTORY = Impact(("history",))
NOTE = None  # in place of an impact: worth knowing, but nothing is broken


class Line(Struct, frozen=True):
    """The place of a fault that is in no row."""

    number: int


class StoreEntry(Struct, frozen=True):
    """The place of a fault in a store: a session's folder, or a file. It is `surplus` if it should not be there."""

    path: Path
    session: str | None
    surplus: bool = False


HEADER = Line(1)


class Fault(Struct, Generic[Built], frozen=True):
    where: int | Line | StoreEntry | None  # a number is a row
    detail: str
    impact: Impact | None
    fix: Fix[Built] | None = None
    advice: str | None = None
    quote: str | None = None
    plugin: str | None = None  # that wrote the row
    may_have_run: tuple[str, ...] = ()  # the tool calls whose effects the user should check
    is_minor: bool = False  # a note that so many sound logs have that the text report shows it only on request
    blame: Blame | None = None  # if it says why the last turns failed
    is_cured_by_move: bool = False
    means_missing_rows: bool = False  # so an export warns that it is not whole
    names_its_turns: bool = False  # in the detail, so a report does not name one again
    is_a_shape: bool = False  # of the request, which a provider refuses
    is_a_first_try: bool = False  # the fault is only suspected, so it does not count if its cure does not work
    is_routine: bool = False  # a log that has no other problem converts, so a scan need not try that
    about: Path | None = None  # the other file that it concerns, which tells it from others in the same place
    blocks: bool = False  # until it is cured, later rules would misread the log
    missing: Missing | None = None  # what, if an allowed cure took it out, would explain the fault
    needs_a_cause: bool = False  # it counts only if a cure left what is `missing`
    is_overruled: bool = False  # by the user's own dsh, which takes the log
    outside_log: bool = False  # the log itself is sound, so it can be migrated all the same


def or_else(refusal: Impact, harm: Impact) -> Impact:
    """Both, unless dsh does not open the log at all: then nobody gets to suffer the other harm."""
    return refusal if "open" in refusal.now else refusal | harm
