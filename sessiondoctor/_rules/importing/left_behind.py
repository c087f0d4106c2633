from collections.abc import Iterator
from typing import Never

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.imported_log import ImportedLog
from sessiondoctor._store.sidebar_data import SCHEDULES


def check(imported: ImportedLog) -> Iterator[Fault[Never]]:
    """Finds what the old home knows of the session, and the import does not carry over."""
    for name in imported.files_left_behind:
        if name == SCHEDULES:
            yield Fault(None, tr("its schedules are left behind; ask for them again if you want them here"), NOTE)
        else:
            yield Fault(None, tr("what storages/{name} says of it is left behind", name=name), NOTE)


RULE = Rule(
    id="left-behind",
    stage=stages.IMPORTING,
    kind="note",
    cause="The old home holds schedules, ratings or a plugin's data for the imported session.",
    fix_help="They stay in the old home. Set up again what you need.",
    check=check,
)
