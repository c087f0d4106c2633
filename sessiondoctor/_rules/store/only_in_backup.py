from collections.abc import Iterator
from contextlib import suppress

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault, StoreEntry
from sessiondoctor._rules.rule import Rule
from sessiondoctor._store import files
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.last_backup import LastBackup, own_last_backup
from sessiondoctor._store.layout import REMOVED_MARK, id_of_folder
from sessiondoctor._store.listing import Store, log_files_in, peek_header
from sessiondoctor._store.workspaces import StoreStep
from sessiondoctor._words import plural

_NAMED = 5


def _lost(store: Store, inventory: Inventory, backup: LastBackup) -> list[str]:
    """A subagent comes back with its parent. A session may also lie in a store that is out of reach."""
    if not inventory.roots or store.root != inventory.roots[0] or inventory.unread_roots:
        return []
    here = {folder.path.name for folder in inventory.folders}
    if backup.sizes is not None and here.issuperset(name.split("/")[-2] for name in backup.sizes if "/" in name):
        return []  # without a look at the backup, which may be slow
    from sessiondoctor._store.removals import Removals

    gone = [folder.path for folder in Inventory(absolute(backup.folder)).folders if folder.path.name not in here]
    gone = [folder for folder in gone if not files.exists(folder / REMOVED_MARK)]
    headers = {id_of_folder(folder.name): peek_header(logs[0]) for folder in gone if (logs := log_files_in(folder))}
    ids = {session_id for session_id, header in headers.items() if header.get("origin") != "subagent"}
    removals = [Removals(home) for home in inventory.homes] if ids else []
    return sorted(each for each in ids if not any(removed.has(each) for removed in removals))


def check(store: Store) -> Iterator[Fault[StoreStep]]:
    """Finds sessions that the last backup has, and the home has lost."""
    with suppress(OSError, DoctorError):  # only a note depends on it
        backup = own_last_backup(store.home) if store.is_in_a_home else None
        if backup and (ids := _lost(store, Inventory(store.home), backup)):
            sessions, shown = plural(len(ids), "session"), ids if len(ids) <= _NAMED else [*ids[:_NAMED], "..."]
            detail = tr("the backup has {sessions} that the home lacks: {ids}", sessions=sessions, ids=", ".join(shown))
            advice = tr(
                'To restore one, run `doctor import "{path}" --only ID`. To restore all, leave out --only.',
                path=backup.folder,
            )
            yield Fault(StoreEntry(store.root, None), detail, NOTE, advice=advice)


RULE = Rule(
    id="only-in-backup",
    stage=stages.STORE,
    kind="note",
    cause="A session is in the last backup and gone from the home, and `doctor remove` did not take it.",
    fix_help="`doctor import DIR --only ID` brings it back.",
    check=check,
)
