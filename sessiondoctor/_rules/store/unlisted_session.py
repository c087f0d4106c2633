from collections.abc import Iterator
from functools import partial

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault, StoreEntry
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.store import broken_workspace_list, misplaced_folder
from sessiondoctor._rules.store._sidebar import sidebar_of
from sessiondoctor._store.duplicates import deduplicated
from sessiondoctor._store.listing import Folder, Store
from sessiondoctor._store.workspaces import Enter, StoreStep


def _entering(folder: Folder) -> list[Enter]:
    return [Enter(folder.id, folder.header["cwd"])]


def check(store: Store) -> Iterator[Fault[StoreStep]]:
    """Finds sessions that are in no workspace of the sidebar."""
    workspaces = sidebar_of(store)
    if workspaces is None or not workspaces.is_initialised:
        return
    for folder in deduplicated(store).keepers:
        is_listable = "cwd" in folder.header and "origin" not in folder.header
        if is_listable and not workspaces.lists(folder.id, folder.header["cwd"]) and folder.id not in store.entered:
            fix = Fix.safe(tr("Added it to its workspace's list."), partial(_entering, folder))
            detail = tr("the sidebar lists the session under no workspace")
            yield Fault(
                StoreEntry(folder.found_at, folder.id),
                detail,
                NOTE,
                fix if workspaces.can_list(folder.header["cwd"]) else None,
            )


RULE = Rule(
    id="unlisted-session",
    stage=stages.STORE,
    kind="note",
    cause="The session is in no workspace of `storages/workspace.json`.",
    fix_help="Adds it to its workspace. A repair of the session's header does that by default.",
    check=check,
    after=[misplaced_folder.RULE, broken_workspace_list.RULE],
)
