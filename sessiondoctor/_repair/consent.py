"""Which cures may run."""

from msgspec import Struct

from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.fix import Safety
from sessiondoctor._rules.rule import AnyRule

ALL = "all"
GUESSES = "guesses"  # every opt-in cure that gives up nothing which is still there. Only the guided mode allows it.


class Consent(Struct, frozen=True):
    """`all` covers every opt-in cure of a problem. A note's cure runs only if its rule is named."""

    allowed: frozenset[str] = frozenset()
    migrating: bool = False
    only_looking: bool = False

    def covers(self, rule: AnyRule, fault: Fault[object], caused_by: AnyRule | None) -> bool:
        if fault.fix is None or self.only_looking:
            return False
        if fault.fix.needs_migration:
            # The old log is left alone only where it is as dsh wrote it.
            return self.migrating or (caused_by is not None and fault.fix.build is not None)
        if fault.is_overruled and self.migrating:  # our conversion minds it, even if dsh's does not
            return True
        if not must_be_asked(fault, caused_by) or rule.id in self.allowed:
            return True
        is_allowed = ALL in self.allowed or (GUESSES in self.allowed and fault.fix.safety is Safety.GUESS)
        return is_allowed and fault.impact is not NOTE


def must_be_asked(fault: Fault[object], caused_by: AnyRule | None) -> bool:
    """Whoever allows a cure also allows the tidying of what it caused, and nothing else."""
    if caused_by is not None:
        return False
    return fault.impact is NOTE or (fault.fix is not None and fault.fix.safety is not Safety.SAFE)


NOTHING = Consent(only_looking=True)
SAFE_CURES = Consent()
EVERYTHING = Consent(frozenset({ALL}))
