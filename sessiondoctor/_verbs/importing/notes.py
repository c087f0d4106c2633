"""What the user should know about a log that `import` brings in."""

from collections.abc import Iterator, Sequence

from sessiondoctor._language import tr
from sessiondoctor._log import Log
from sessiondoctor._paths import plain
from sessiondoctor._repair.outcomes import finding_of
from sessiondoctor._repair.permissions import Permissions
from sessiondoctor._repair.restrictions import Restrictions
from sessiondoctor._results import Finding
from sessiondoctor._rules import notices
from sessiondoctor._rules.fault import NOTE, Fault
from sessiondoctor._rules.rule import AnyRule
from sessiondoctor._store.own_stores import OwnStore
from sessiondoctor._store.sidebar_data import SCHEDULES
from sessiondoctor._words import plural, with_commas


def _note(rule: AnyRule, detail: str, advice: str | None = None) -> Finding:
    return finding_of(rule, Fault(None, detail, NOTE, advice=advice))


def notes_on_the_log(log: Log, cancelled_prompts: int, restrictions: Restrictions) -> Iterator[Finding]:
    if cancelled_prompts:
        prompts = plural(cancelled_prompts, "prompt")
        yield _note(
            notices.CANCELLED_QUEUE, tr("the import cancels {prompts} that waited in its queue", prompts=prompts)
        )
    if Permissions.in_lines(log.lines).has_full_access:
        advice = tr(
            "If you do not trust everything in this session, send this in dsh before anything else: /permission "
            "workspace-write"
        )
        yield _note(notices.FULL_ACCESS, tr("the session grants its tools full access to this machine"), advice)
    changes = []
    if restrictions.lowered_to:
        changes.append(tr("limits its tools to {mode} with approvals", mode=restrictions.lowered_to))
    if restrictions.is_goal_paused:
        changes.append(tr("pauses its goal"))
    if restrictions.deleted_schedules:
        changes.append(tr("switches off {schedules}", schedules=plural(restrictions.deleted_schedules, "schedule")))
    if changes:
        detail = tr("the log may come from someone else, so the import {changes}", changes=with_commas(changes))
        advice = tr("If it is your own, run `doctor undo`, and import it again with --trust.")
        yield _note(notices.UNTRUSTED_LOG, detail, advice)


def notes_on_its_place(store: OwnStore, why_a_copy: str | None, left_behind: Sequence[str]) -> Iterator[Finding]:
    """`left_behind` are the files in `storages` of its old home that name the session."""
    for name in left_behind:
        if name == SCHEDULES:
            yield _note(
                notices.LEFT_BEHIND, tr("its schedules are left behind; ask for them again if you want them here")
            )
        else:
            yield _note(notices.LEFT_BEHIND, tr("what storages/{name} says of it is left behind", name=name))
    if store.instead_of:
        detail = tr(
            "its store {old} is not known here, so it went to {root}", old=store.instead_of, root=plain(store.root)
        )
        yield _note(notices.RESTORED_STORE, detail)
    elif store.is_unseen_by_dsh:
        detail = tr(
            "it is back in {root}, where dsh looks only once you have restored the profile that names that store",
            root=plain(store.root),
        )
        yield _note(notices.RESTORED_STORE, detail)
    if why_a_copy:
        yield _note(notices.SECOND_COPY, tr("it is a second copy, since {reason}", reason=why_a_copy))
