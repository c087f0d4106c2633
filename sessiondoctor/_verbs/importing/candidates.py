"""Finds every log that the arguments of `import` hold, also those that dsh itself would not find there."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from sessiondoctor._codec.values import count
from sessiondoctor._errors import DoctorError, OutOfReach
from sessiondoctor._language import tr, tr_later
from sessiondoctor._run.results import FileResult
from sessiondoctor._run.survey import stores_left_out
from sessiondoctor._store import files
from sessiondoctor._store.files import size_of
from sessiondoctor._store.homes import backup_around
from sessiondoctor._store.inventory import parts_out_of_reach, sqlite_stores_at
from sessiondoctor._store.layout import REMOVED_MARK, id_of_folder
from sessiondoctor._store.listing import Store, logs_behind, peek_header
from sessiondoctor._store.own_stores import OwnStore
from sessiondoctor._store.selection import Chosen, Selection, ids_matching
from sessiondoctor._store.sidebar_data import SidebarData
from sessiondoctor._store.sources import Source, source_of, source_of_file
from sessiondoctor._words import plural

_BEHIND_A_LINK = tr_later("it is a link with sessions behind it; name the folder that it leads to")


class Candidate(NamedTuple):
    source: Source
    sidebar: SidebarData | None = None  # of the home that it comes from
    store: Store | None = None  # that it comes from
    own_store: OwnStore | None = None  # that it goes to
    is_a_further_copy: bool = False  # of another candidate. It is worth a word only if it holds more.
    is_trusted: bool = False  # it is the user's own, or the user has said to trust it

    @property
    def backup(self) -> Path | None:
        """The folder of `doctor backup` that it comes from."""
        return backup_around(self.store.home) if self.store else None


def _loose_logs(chosen: Chosen, wanted: set[Path]) -> Iterator[tuple[Path, str]]:
    """Those that no session's own repair takes in, each with the id that its place suggests."""
    store = chosen.store
    for path, copies in store.renamed_logs.items():
        if path in wanted or chosen.includes(path):
            folder = store.folders.get(path)
            own_id = folder.header.get("id") if folder else None
            others = (copy for copy in copies if own_id is None or peek_header(copy).get("id") != own_id)
            yield from ((copy, id_of_folder(path.name)) for copy in sorted(others, key=size_of, reverse=True))
    for folder in (store.folders[path] for path in sorted(wanted)):
        yield from ((log.path, folder.id) for log in folder.strays if log is not folder.current)
    yield from ((path, "") for path in sorted(store.flat_files, key=size_of, reverse=True) if chosen.includes(path))


def _candidates_in(chosen: Chosen) -> Iterator[Candidate]:
    store = chosen.store
    sidebar = SidebarData(store.home) if store.is_in_a_home else None
    wanted = {*chosen.folders, *store.descendants(folder.id for folder in chosen.folders)}
    yield from (
        Candidate(source_of(store, folder), sidebar, store) for folder in store.folders.values() if folder in wanted
    )
    seen = {folder.id for folder in wanted}
    for path, suggested_id in _loose_logs(chosen, {folder.path for folder in wanted}):
        session_id = peek_header(path).get("id", suggested_id)
        yield Candidate(source_of_file(store, path, session_id), sidebar, store, is_a_further_copy=session_id in seen)
        seen.add(session_id)


def _unread_parts(chosen: Chosen) -> Iterator[OutOfReach]:
    store = chosen.store
    ids = {folder.id for folder in store.folders.values()}
    for part in parts_out_of_reach(store):
        behind = logs_behind(part.path, store.root) if part.kind == "link" and files.is_folder(part.path) else None
        if chosen.includes(part.path) and (
            behind is None or any(peek_header(log).get("id") not in ids for log in behind)
        ):
            yield part if behind is None else OutOfReach(part.path, "link", tr(_BEHIND_A_LINK))
    if store.root in chosen.scopes:
        yield from sqlite_stores_at(store.root)


def import_sources(selection: Selection, *, trusts_all: bool) -> tuple[list[Candidate], list[FileResult]]:
    """The logs, parents before their subagents, and the places in which sessions may lie that cannot be read."""
    if selection.unreadable:
        raise DoctorError(next(iter(selection.unreadable.values())))
    candidates: list[Candidate] = []
    unread: list[FileResult] = []
    for chosen in selection.stores.values():
        candidates += _candidates_in(chosen)
        unread += (FileResult(part.path, None, chosen.store.unpacked, error=part) for part in _unread_parts(chosen))
    reported = {result.path for result in unread}
    unread += (structs.replace(each, home=None) for each in stores_left_out(selection) if each.path not in reported)
    candidates += map(Candidate, selection.loose)
    candidates = [each._replace(is_trusted=trusts_all or each.source.is_the_users_own) for each in candidates]
    return sorted(candidates, key=lambda each: count(each.source.header().get("delegationDepth")) or 0), unread


def id_of(candidate: Candidate) -> str:
    source = candidate.source
    return str(source.header().get("id") or id_of_folder(source.path.parent.name))


def chosen_by_id(candidates: Sequence[Candidate], named: Sequence[str]) -> list[Candidate]:
    """With their subagents, which come after them."""
    ids, wanted = list(map(id_of, candidates)), set[str]()
    for text in named:
        matching = ids_matching(text, set(ids))
        if len(matching) != 1:
            raise DoctorError(
                tr(
                    "{text} names {sessions} there; `doctor list` shows the ids",
                    text=text,
                    sessions=plural(len(matching), "session"),
                )
            )
        wanted |= matching
    for candidate, session_id in zip(candidates, ids, strict=True):
        header = candidate.source.header()
        if header.get("origin") == "subagent" and str(header.get("parentSession")) in wanted:
            wanted.add(session_id)
    return [candidate for candidate, session_id in zip(candidates, ids, strict=True) if session_id in wanted]


def without_removed(
    candidates: Sequence[Candidate], selection: Selection, is_removed: Callable[[Candidate], bool]
) -> list[Candidate]:
    """A backup keeps the sessions that the user removed. They stay away with their subagents, unless they are named."""
    named = {scope for chosen in selection.stores.values() for scope in chosen.scopes}
    coming: list[Candidate] = []
    ids_away, ids_coming = set[str](), set[str]()
    for candidate in candidates:
        folder, is_away = candidate.source.path.parent, False
        if candidate.backup and folder not in named:
            header, session_id = candidate.source.header(), id_of(candidate)
            parent = str(header.get("parentSession")) if header.get("origin") == "subagent" else ""
            is_away = files.exists(folder / REMOVED_MARK) or (parent in ids_away and parent not in ids_coming)
            is_away = is_away or is_removed(candidate)
            (ids_away if is_away else ids_coming).add(session_id)
        coming += [] if is_away else [candidate]
    return coming
