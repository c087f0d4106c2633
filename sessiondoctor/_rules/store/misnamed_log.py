from collections.abc import Iterator

from sessiondoctor._formats.format import format_named, version_in
from sessiondoctor._language import tr
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import NO_LIST, Fault, StoreEntry
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.store import stray_log
from sessiondoctor._rules.store._copies import loss_of, renaming
from sessiondoctor._store.duplicates import deduplicated
from sessiondoctor._store.layout import backup_name, log_name
from sessiondoctor._store.listing import Store
from sessiondoctor._store.steps import Rename
from sessiondoctor._store.workspaces import StoreStep


def check(store: Store) -> Iterator[Fault[StoreStep]]:
    """Finds a log whose name and header give different formats."""
    for folder in deduplicated(store).keepers:
        log, log_format = folder.current, format_named(version_in(folder.header))
        if log_format is None or format_named(log.version) in (log_format, None):
            continue
        right_name = log.path.with_name(log_name(log_format.number, log.compressed))
        twins = [other for other in folder.logs if other.path == right_name]
        rename = Rename(log.path, store.free_name(backup_name(log.path)) if twins else right_name)
        loses = loss_of(store, log, twins, tr("in the .bak file")) if twins else None
        fix = renaming(tr("Renamed it to {name}.", name=rename.destination.name), rename, loses, log.found_at)
        detail = tr(
            "{name} holds a v{number} log, so dsh's list of sessions fails",
            name=log.path.name,
            number=log_format.number,
        )
        yield Fault(StoreEntry(folder.found_at, folder.id), detail, NO_LIST, fix, about=log.found_at)


RULE = Rule(
    id="misnamed-log",
    stage=stages.STORE,
    kind="safe or opt-in",
    cause="A log's name and its header give different formats.",
    fix_help="Renames the file: to `.bak`, if the right name is taken.",
    loses="Nothing, but the repair is opt-in if the `.bak` holds rows of its own.",
    errors=("generation filename identifies",),
    check=check,
    after=[stray_log.RULE],
)
