from collections.abc import Iterator

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import LOSES_HISTORY, Fault, StoreEntry
from sessiondoctor._rules.rule import Rule
from sessiondoctor._store.listing import Store, logs_behind, peek_header
from sessiondoctor._store.workspaces import StoreStep
from sessiondoctor._words import plural


def check(store: Store) -> Iterator[Fault[StoreStep]]:
    """Finds links to folders that hold a session which the store itself lacks."""
    listed = {folder.id for folder in store.folders.values()} if store.links else set()
    for link in store.links:
        ids = {peek_header(log).get("id") for log in logs_behind(link, store.root)}
        if hidden := ids - listed - {None}:
            detail = tr(
                "{name} is a link, so dsh does not list the {sessions} behind it",
                name=link.name,
                sessions=plural(len(hidden), "session"),
            )
            advice = tr("Put a copy of the folder in the link's place, or move the link out of the store.")
            yield Fault(StoreEntry(link, None, surplus=True), detail, LOSES_HISTORY, advice=advice)


RULE = Rule(
    id="linked-folder",
    stage=stages.STORE,
    kind="manual",
    cause=(
        "A workspace's or a session's folder in the store is a link or a junction. dsh lists nothing behind one, "
        "and the doctor changes nothing there. Only `sessions` itself may be a link."
    ),
    fix_help="Put a copy of the folder in the link's place, or move the link out of the store.",
    check=check,
)
