from collections.abc import Iterator
from functools import partial

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault, StoreEntry
from sessiondoctor._rules.fix import Fix
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.store import unlisted_session
from sessiondoctor._rules.store._sidebar import sidebar_of
from sessiondoctor._store.duplicates import deduplicated
from sessiondoctor._store.listing import Folder, Store
from sessiondoctor._store.workspaces import Enter, StoreStep


def _showing(folder: Folder) -> list[Enter]:
    return [Enter(folder.id, folder.header.get("cwd", ""), leaves_the_archive=True)]


def check(store: Store) -> Iterator[Fault[StoreStep]]:
    """Finds sessions that the sidebar hides on purpose."""
    sidebar = sidebar_of(store)
    for folder in deduplicated(store).keepers if sidebar else ():
        if sidebar and sidebar.is_archived(folder.id) and folder.id not in store.entered:
            fix = Fix.safe(tr("Took it out of the archive."), partial(_showing, folder))
            detail = tr("the session is archived, so the sidebar does not show it")
            yield Fault(StoreEntry(folder.found_at, folder.id), detail, NOTE, fix, is_minor=True)


RULE = Rule(
    id="archived",
    stage=stages.STORE,
    kind="note",
    cause="The session was archived in dsh, so the sidebar does not show it.",
    fix_help="Shows it in the sidebar again.",
    check=check,
    after=[unlisted_session.RULE],
)
