"""What the loop needs of the thing that it repairs: a log, or a store. A cure makes a new patient."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

from sessiondoctor._formats.format import Format
from sessiondoctor._results import Finding
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.fix import Built, Fix
from sessiondoctor._rules.registry import Inspection
from sessiondoctor._rules.rule import AnyRule

_Edit = TypeVar("_Edit")


class BuiltFix(NamedTuple, Generic[Built]):
    """One built fix, with the faults that share it."""

    rule: AnyRule
    faults: Sequence[Fault[Built]]
    edits: Sequence[Built]

    @property
    def fixes(self) -> list[Fix[Built]]:
        return [fault.fix for fault in self.faults if fault.fix]


class Patient(Protocol[_Edit]):
    @property
    def target_format(self) -> Format: ...

    def inspections(self) -> Iterator[Inspection[_Edit]]:
        """What the checks find, stage after stage."""

    def key_of(self, fault: Fault[_Edit]) -> Hashable:
        """The same for as long as the fault is there, whatever is cured around it."""

    def located(self, finding: Finding, fault: Fault[_Edit]) -> Finding: ...

    def is_in_scope(self, fault: Fault[_Edit]) -> bool: ...

    def touched_by(self, edits: Sequence[_Edit]) -> set[Hashable]:
        """Two cures that touch the same thing do not run in the same round."""

    def after(self, cures: Sequence[BuiltFix[_Edit]]) -> Self:
        """The patient with these cures applied and audited. Raises CannotFix."""
