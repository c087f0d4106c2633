from collections.abc import Iterator
from typing import Never

from sessiondoctor._errors import OutOfReach
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.rule import Rule


def check(error: Exception) -> Iterator[Fault[Never]]:
    """Finds a store of the home that the doctor cannot see."""
    if isinstance(error, OutOfReach):
        advice = tr("To include it, give the command that store's folder.") if error.can_be_located else None
        yield Fault(None, tr("its sessions were left out, because {reason}", reason=error), NOTE, advice=advice)


RULE = Rule(
    id="store-out-of-reach",
    stage=stages.READING,
    kind="note",
    cause=(
        "The home names a store that the doctor cannot see: its disk is not mounted, a profile names it by a relative "
        "path or by code, it is in SQLite, or it cannot be read."
    ),
    fix_help="Mount the disk, or give the command the store's folder.",
    check=check,
)
