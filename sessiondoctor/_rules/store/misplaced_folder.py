import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sessiondoctor._errors import CannotFix
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_LIST, Fault, StoreEntry
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.store import misnamed_log
from sessiondoctor._rules.store._copies import moving_out
from sessiondoctor._store.duplicates import deduplicated, is_in_place
from sessiondoctor._store.layout import is_link
from sessiondoctor._store.listing import Folder, Store
from sessiondoctor._store.steps import Rename
from sessiondoctor._store.workspaces import StoreStep


def _moved_home(store: Store, folder: Folder, proper: Path) -> Iterator[Rename]:
    if is_link(proper):
        raise CannotFix(
            tr(
                "its place, {parent}/{name}, is taken by a link; remove that first",
                parent=proper.parent.name,
                name=proper.name,
            )
        )
    if proper in store.folders:  # another session, which is out of place too, and moves on in the next round
        yield Rename(proper, store.free_name(proper))
    elif store.exists(proper):
        yield moving_out(store, proper)
    yield Rename(folder.path, proper)


def check(store: Store) -> Iterator[Fault[StoreStep]]:
    """Finds a session's folder that is not where its header says."""
    for folder in deduplicated(store).keepers:
        if folder.header and not is_in_place(store, folder):
            proper = store.folder_for(folder.header)
            fix = Fix.safe(
                tr("Moved it to {parent}/{name}.", parent=proper.parent.name, name=proper.name),
                partial(_moved_home, store, folder, proper),
            )
            detail = tr(
                "the session is in {parent}/{name}, not where its header says",
                parent=folder.found_at.parent.name,
                name=folder.found_at.name,
            )
            yield Fault(StoreEntry(folder.found_at, folder.id), detail, NO_LIST, fix)


_NAME_OF_A_COPY = r"(?:\.bak|copy|副本|\(\d\))/?session[.v\d]*\.jsonl"

RULE = Rule(
    id="misplaced-folder",
    stage=stages.STORE,
    kind="safe",
    cause="A workspace or session folder was renamed.",
    fix_help="Moves the session to where its header says.",
    errors=("and cwd identify",),
    is_the_usual_cause=True,
    is_ruled_out_by=partial(re.search, _NAME_OF_A_COPY),
    check=check,
    after=[misnamed_log.RULE],
)
