from collections.abc import Iterator

from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.store._copies import second_folder
from sessiondoctor._store.duplicates import deduplicated, is_in_place
from sessiondoctor._store.listing import Store
from sessiondoctor._store.workspaces import StoreStep


def check(store: Store) -> Iterator[Fault[StoreStep]]:
    """Finds a session whose id another workspace has too."""
    for folder, keeper in deduplicated(store).surplus.items():
        if not folder.header or is_in_place(store, folder):
            yield second_folder(store, folder, keeper)


RULE = Rule(
    id="duplicate-session-id",
    stage=stages.STORE,
    kind="safe or opt-in",
    cause="Two workspaces hold a session with the same id.",
    fix_help="Moves the one that is unreadable, or has less in it, to `doctor/set-aside/`.",
    loses="Nothing, but the repair is opt-in if it holds rows of its own.",
    errors=("appears in multiple project directories",),
    check=check,
)
