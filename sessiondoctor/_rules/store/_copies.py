"""What it costs to take a copy of a log out of dsh's sight."""

from collections.abc import Sequence
from pathlib import Path

from sessiondoctor._conversation.comparing import missing_from
from sessiondoctor._errors import EXTERNAL
from sessiondoctor._language import tr
from sessiondoctor._rules.fault import NO_LIST, Fault, StoreEntry
from sessiondoctor._rules.fix import Fix
from sessiondoctor._store.layout import set_aside_path
from sessiondoctor._store.listing import Folder, Generation, Store
from sessiondoctor._store.reading import readable_lines
from sessiondoctor._store.steps import Rename
from sessiondoctor._store.workspaces import StoreStep
from sessiondoctor._words import plural


def _rows_of_its_own(store: Store, copy: Path, kept: Path) -> int:
    lines = readable_lines(copy, store.max_size)
    rows = {loss.row for loss in missing_from([readable_lines(kept, store.max_size)], lines)}
    return len([row for row in rows if b"{" in lines[row]])  # other text is no row


def loss_of(store: Store, copy: Generation, kept: Sequence[Generation], where: str) -> str | None:
    twin = next((log for log in kept if log.version == copy.version), kept[-1])
    try:
        own = _rows_of_its_own(store, copy.found_at, twin.found_at)
    except EXTERNAL:
        return tr("whatever only this copy holds, since the two cannot be compared; it stays {where}", where=where)
    return (
        tr(
            "{rows} that the kept log lacks; they stay {where}, where dsh does not look",
            rows=plural(own, "row"),
            where=where,
        )
        if own
        else None
    )


def renaming(summary: str, rename: Rename, loses: str | None, found_at: Path) -> Fix[StoreStep]:
    if loses is None:
        return Fix.safe(summary, lambda: [rename])
    return Fix.lossy(summary, lambda: [rename], loses, [found_at])


def moving_out(store: Store, path: Path) -> Rename:
    return Rename(path, store.free_name(set_aside_path(store.root, path)))


def second_folder(store: Store, folder: Folder, keeper: Folder) -> Fault[StoreStep]:
    losses = (loss_of(store, log, keeper.logs, tr("in the moved folder")) for log in reversed(folder.logs))
    loses = next(filter(None, losses), None)
    fix = renaming(tr("Moved the folder out of the store."), moving_out(store, folder.path), loses, folder.found_at)
    detail = tr(
        "{parent}/{name} is a second folder of one session, so dsh's list fails",
        parent=folder.path.parent.name,
        name=folder.path.name,
    )
    return Fault(StoreEntry(folder.found_at, folder.id, surplus=True), detail, NO_LIST, fix)
