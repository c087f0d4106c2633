from collections.abc import Iterator
from typing import Never

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.views.imported_log import ImportedLog
from sessiondoctor._words import plural, with_commas


def check(imported: ImportedLog) -> Iterator[Fault[Never]]:
    """Finds the permissions, the goal and the schedules that a log may not keep."""
    restrictions, changes = imported.restrictions, []
    if restrictions.lowered_to:
        changes.append(tr("limits its tools to {mode} with approvals", mode=restrictions.lowered_to))
    if restrictions.is_goal_paused:
        changes.append(tr("pauses its goal"))
    if restrictions.deleted_schedules:
        changes.append(tr("switches off {schedules}", schedules=plural(restrictions.deleted_schedules, "schedule")))
    if changes:
        detail = tr("the log may be a stranger's, so the import {changes}", changes=with_commas(changes))
        yield Fault(
            None, detail, NOTE, advice=tr("If it is your own, run `doctor undo`, and import it again with --trust.")
        )


RULE = Rule(
    id="untrusted-log",
    stage=stages.IMPORTING,
    kind="note",
    cause="An export, a ZIP file or a loose log may be a stranger's, and may grant the model's tools anything.",
    fix_help=(
        "`import` leaves it at most `workspace-write` with approvals, pauses its goal and switches its schedules off. "
        "`--trust` keeps them."
    ),
    check=check,
)
