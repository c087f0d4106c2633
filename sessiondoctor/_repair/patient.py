"""What the loop needs of the thing that it repairs: a log, or a store. A cure makes a new patient."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, Self

from sessiondoctor._formats.format import Format
from sessiondoctor._results import Finding
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule, Stage


class BuiltFix(NamedTuple):
    """One built fix, with the faults that share it."""

    rule: Rule
    faults: list[Fault]
    edits: list[Any]

    @property
    def fixes(self) -> list[Fix]:
        return [fault.fix for fault in self.faults if fault.fix]


class Patient(Protocol):
    @property
    def target_format(self) -> Format: ...

    def views(self) -> Iterator[tuple[Stage, Any]]:
        """What the checks of each stage look at."""

    def key_of(self, fault: Fault) -> Hashable:
        """The same for as long as the fault is there, whatever is cured around it."""

    def located(self, finding: Finding, fault: Fault) -> Finding: ...

    def is_in_scope(self, fault: Fault) -> bool: ...

    def touched_by(self, edits: Sequence[Any]) -> set[Hashable]:
        """Two cures that touch the same thing do not run in the same round."""

    def after(self, cures: Sequence[BuiltFix]) -> Self:
        """The patient with these cures applied and audited. Raises CannotFix."""
