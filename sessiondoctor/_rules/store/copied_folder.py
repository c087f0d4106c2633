from collections.abc import Iterator

from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.store._copies import second_folder
from sessiondoctor._store.duplicates import deduplicated, is_in_place
from sessiondoctor._store.listing import Store
from sessiondoctor._store.workspaces import StoreStep


def check(store: Store) -> Iterator[Fault[StoreStep]]:
    """Finds a second folder of a session that is not where its header says."""
    for folder, keeper in deduplicated(store).surplus.items():
        if folder.header and not is_in_place(store, folder):
            yield second_folder(store, folder, keeper)


RULE = Rule(
    id="copied-folder",
    stage=stages.STORE,
    kind="safe or opt-in",
    cause="A session's folder was copied inside the store.",
    fix_help="Moves the copy to `doctor/set-aside/`.",
    loses="Nothing, but the repair is opt-in if the copy holds rows of its own.",
    errors=("and cwd identify",),
    check=check,
)
