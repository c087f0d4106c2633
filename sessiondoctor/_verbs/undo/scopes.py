"""Which recorded changes the arguments of `undo` mean: those of a whole home, or of some sessions."""

import os
from functools import cached_property
from pathlib import Path

from msgspec import Struct, field

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute
from sessiondoctor._run.opening import open_sessions
from sessiondoctor._run.options import Options
from sessiondoctor._store import files, records
from sessiondoctor._store.homes import locate
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.journal import backups
from sessiondoctor._store.layout import KEY_NAME, LOG_NAME, id_of_folder
from sessiondoctor._store.listing import Store
from sessiondoctor._store.records import Change, PastRun
from sessiondoctor._store.selection import Chosen, ids_matching


class Scope(Struct, dict=True):
    home: Path
    is_whole: bool = False
    chosen: list[Chosen] = field(default_factory=list)
    deleted_ids: set[str] = field(default_factory=set)  # of sessions that only the records still know

    @cached_property
    def _parents(self) -> dict[str, str]:
        stores = [chosen.store for chosen in self.chosen]
        stores = stores or Inventory(self.home).stores
        subagents = (pair for store in stores for pair in store.subagents.items())
        return {child.id: parent for parent, children in subagents for child in children}

    def family_of(self, session_id: str) -> str:
        """A family is a session with all its subagents, and is named after the session."""
        seen = {session_id}
        while (parent := self._parents.get(session_id)) and parent not in seen:
            seen.add(session_id := parent)
        return session_id

    def changes_in(self, run: PastRun) -> list[Change]:
        if self.is_whole:
            return run.changes
        ids = self.deleted_ids.union(folder.id for chosen in self.chosen for folder in chosen.folders)
        families = set(map(self.family_of, ids))
        return [
            change
            for change in run.changes
            if (change.session and self.family_of(change.session) in families)
            or any(chosen.includes(step.path.parent) for chosen in self.chosen for step in change.steps)
        ]


def _home_with_the_records(store: Store) -> Path:
    """The first releases kept them beside a store that a profile names."""
    is_beside = not files.is_folder(backups(store.home)) and files.is_folder(backups(store.root.parent))
    return store.root.parent if is_beside else store.home


def _deleted_session(text: str, options: Options) -> tuple[Path, str] | None:
    """Its home and id, if the text is the path or the id of a session that a run has changed."""
    path = absolute(text)
    folder = path.parent if LOG_NAME.fullmatch(path.name) else path
    is_a_path = bool(KEY_NAME.fullmatch(folder.parent.name))
    home = locate(folder.parents[1], options.home_choice.known)[0] if is_a_path else options.home
    recorded = {change.session for run in records.runs(home) for change in run.changes if change.session}
    ids = recorded & {id_of_folder(folder.name)} if is_a_path else ids_matching(text, recorded)
    return (home, ids.pop()) if text and len(ids) == 1 else None


class _Scopes:
    def __init__(self, options: Options) -> None:
        self._options = options
        self.by_home: dict[Path, Scope] = {}

    def _of(self, home: Path) -> Scope:
        return self.by_home.setdefault(home, Scope(home))

    def _add_sessions(self, paths: list[str]) -> None:
        with open_sessions(paths, self._options) as selection:
            if selection.outside_homes or selection.unreadable:
                raise DoctorError(tr("undo works on a dsh home; a log outside one is never changed"))
            for chosen in selection.stores.values():
                scope = self._of(_home_with_the_records(chosen.store))
                scope.is_whole |= chosen.store.root in chosen.scopes
                scope.chosen.append(chosen)

    def add_default(self) -> None:
        """An agent's home has runs of its own."""
        homes = [home for home in Inventory(self._options.home).homes if files.is_folder(backups(home))]
        for home in homes:
            self._of(home).is_whole = True
        if not homes:
            self._add_sessions([])

    def add(self, text: str) -> None:
        """A home counts even if the last run left no log in it."""
        path = absolute(text)
        home = path.parent if path.name == "sessions" else path
        if text and files.is_folder(backups(home)):
            self._of(home).is_whole = True
            return
        try:
            self._add_sessions([text])
        except DoctorError:
            if (deleted := _deleted_session(text, self._options)) is None:
                raise
            self._of(deleted[0]).deleted_ids.add(deleted[1])


def scopes_of(options: Options) -> list[Scope]:
    scopes, texts = _Scopes(options), [os.fspath(path) for path in options.targets]
    for text in texts:
        scopes.add(text)
    if not texts:
        scopes.add_default()
    return list(scopes.by_home.values())
