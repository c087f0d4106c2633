from collections.abc import Iterator
from functools import partial

from sessiondoctor._errors import DoctorError
from sessiondoctor._rules.fault import NOTE, Entry, Fault
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule, Stage
from sessiondoctor._rules.store import misplaced_folder
from sessiondoctor._store.claims import claims_in
from sessiondoctor._store.inventory import Folder, Store
from sessiondoctor._store.sidecars import Enter, Workspaces


def _entering(folder: Folder) -> list[Enter]:
    return [Enter(folder.id, folder.header["cwd"])]


def check(store: Store) -> Iterator[Fault]:
    """Finds sessions that are in no workspace of the sidebar."""
    try:
        workspaces = Workspaces(store.home) if store.is_in_a_home else None
    except (OSError, DoctorError):
        return  # only a note depends on it
    if workspaces is None or not workspaces.exists:
        return
    for folder in claims_in(store).keepers:
        is_listable = "cwd" in folder.header and folder.header.get("origin") != "subagent"
        if is_listable and folder.id not in workspaces.listed and folder.id not in store.entered:
            fix = Fix.safe("Entered it in its workspace's list.", partial(_entering, folder))
            detail = "the sidebar lists the session under no workspace"
            yield Fault(
                Entry(folder.found_at, folder.id),
                detail,
                NOTE,
                fix if workspaces.can_list(folder.header["cwd"]) else None,
            )


RULE = Rule(
    id="unlisted-session",
    stage=Stage.STORE,
    kind="note",
    cause="The session is in no workspace of `storages/workspace.json`.",
    cure="Enters it under its workspace. Quit dsh first.",
    check=check,
    after=[misplaced_folder.RULE],
)
