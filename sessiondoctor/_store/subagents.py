"""Finds the logs of a session's subagents: in a store, an export ZIP or an unpacked export."""

from collections import defaultdict
from pathlib import PurePosixPath

from sessiondoctor._codec.values import string
from sessiondoctor._store.layout import LOG_NAME, SUBAGENTS_FOLDER
from sessiondoctor._store.listing import generations
from sessiondoctor._store.selection import Selection
from sessiondoctor._store.sources import Source, source_of


def _entry_path(source: Source) -> PurePosixPath:
    return PurePosixPath(source.entry[1].replace("\\", "/") if source.entry else "")


def _in_archive(logs: list[Source], top: Source, top_id: str | None) -> list[Source]:
    """An export has them in a folder. Among other logs, only their headers tell."""
    below = _entry_path(top).parent / SUBAGENTS_FOLDER
    if exported := [log for log in logs if below in _entry_path(log).parents]:
        return exported
    children = defaultdict(list)
    for log in logs:
        header = log.header()
        if log != top and header.get("origin") == "subagent":
            children[string(header.get("parentSession"))].append((string(header.get("id")), log))
    found, parents = [], [top_id]
    while parents:
        for child_id, log in children.pop(parents.pop(), ()):
            found.append(log)
            parents.append(child_id)
    return found


def subagent_sources(selection: Selection, top: Source, top_id: str | None) -> list[Source]:
    if selection.stores:
        stores = (chosen.store for chosen in selection.stores.values())
        return [source_of(store, folder) for store in stores for folder in store.descendants([top_id or ""])]
    if top.entry:
        return _in_archive(selection.loose, top, top_id)
    if not LOG_NAME.fullmatch(top.path.name):
        return []
    folders = {log.parent for log in top.path.parent.glob(f"{SUBAGENTS_FOLDER}/*/session*")}
    return [Source(log.path, images=top.images) for folder in sorted(folders) for log in generations(folder)[-1:]]
