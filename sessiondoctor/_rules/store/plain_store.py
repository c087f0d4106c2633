from collections.abc import Iterator

from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NOTE, Fault, StoreEntry
from sessiondoctor._rules.rule import Rule
from sessiondoctor._store.listing import Store
from sessiondoctor._store.profiles import asks_for_plain_logs
from sessiondoctor._store.workspaces import StoreStep


def check(store: Store) -> Iterator[Fault[StoreStep]]:
    """Finds a store of plain logs that no profile accounts for."""
    if not store.compressed and not asks_for_plain_logs(store.home, store.root):
        advice = tr(
            "That is fine for the profile that wrote it. To use it elsewhere, `doctor import` it into that home."
        )
        for folder in store.folders.values():
            detail = tr("the store's logs are not compressed, so dsh with its default settings opens none of them")
            yield Fault(StoreEntry(folder.found_at, folder.id), detail, NOTE, advice=advice)


RULE = Rule(
    id="plain-store",
    stage=stages.STORE,
    kind="note",
    cause="Every log is plain, as the profile `sdk-minimal` writes them. Other profiles expect compressed logs.",
    fix_help="None is needed for that profile. `doctor import` compresses the logs for another home.",
    errors=("this backend is configured for compression", "encodingMismatch"),
    check=check,
)
