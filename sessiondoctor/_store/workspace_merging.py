"""Brings entries from another version of the sidebar's list into it: from a backup, or from before a run."""

from collections.abc import Callable, Collection, Iterable

from sessiondoctor._codec.values import Json
from sessiondoctor._store.workspaces import ARCHIVED, Workspaces, title_for


def _merged(present: list[str], other: list[str], coming: Collection[str]) -> list[str]:
    """`present` with the `coming` items of another list, each before the item that followed it there."""
    known = set(present)
    before: dict[str, list[str]] = {}
    waiting: list[str] = []
    for item in dict.fromkeys(other):
        if item in coming:
            waiting.append(item)
        elif item in known:
            before[item], waiting = waiting, []
    return [*(each for item in present for each in (*before.get(item, ()), item)), *waiting]


class MergingWorkspaces(Workspaces):
    def mark_as(self, earlier: Workspaces, session_ids: Iterable[str]) -> None:
        for session_id in session_ids:
            self._give_marks(session_id, earlier.choices_for(session_id).marks)

    def _copy_workspace(self, key: str, old: Json) -> Json:
        """The workspace at the path of one in another list. A name that the user gave it here stays."""
        if old["path"] not in self._by_path:
            free_key = self._free_key(old["path"]) if key in self._table else key
            self._add(free_key, old | {"sessionIds": []}, len(self._state["workspaceIds"]))
        record = self._by_path[old["path"]]
        if record.get("title") == title_for(old["path"]):
            record["title"] = old.get("title", record["title"])
        return record

    def take_from(self, other: Workspaces, session_ids: Iterable[str], *, is_all: bool = False) -> None:
        """Lists the sessions that this list does not know as the other does: in its workspaces, order and marks.

        If that `is_all` of the other's home, its empty workspaces come too.
        """
        new = {session for session in session_ids if not self._knows(session) and other._knows(session)}
        if not new:
            return
        present, coming_keys = list(self._state["workspaceIds"]), {}
        for key in sorted(other._table, key=other._position_of):
            old = other._table[key]
            if (coming := new.intersection(old["sessionIds"])) or (is_all and not old["sessionIds"]):
                record = self._copy_workspace(key, old)
                record["sessionIds"] = _merged(record["sessionIds"], old["sessionIds"], coming)
                self._by_session |= dict.fromkeys(coming, record)
            if old["path"] in self._by_path:
                coming_keys[key] = self._key_of(self._by_path[old["path"]])
        in_order = list(coming_keys.values())
        self._state["workspaceIds"] = _merged(present, in_order, set(self._state["workspaceIds"]) - set(present))
        if default := coming_keys.get(str(other._state.get("defaultWorkspaceId"))):
            self._state.setdefault("defaultWorkspaceId", default)
        for mark, marked in self._marked.items():
            if coming := (new & other._marked[mark]) - marked:
                self._state[mark] = _merged(self._state.get(mark, []), other._state[mark], coming)
                marked |= coming
        self._entered += sorted(new)
        self._is_sound, self._has_changed = self._is_sound or self._data is None, True

    def keep_the_others_of(self, earlier: Workspaces, is_gone: Callable[[str], bool]) -> None:
        """The sessions that only an earlier version of the list knows, if they are gone from the home."""
        self.take_from(earlier, filter(is_gone, [*earlier._by_session, *earlier._marked[ARCHIVED]]))

    def initialise_like(self, other: Workspaces) -> None:
        """For a list that has every session. dsh sorts one that is not initialised by age."""
        if other.is_initialised:
            self._state["initialized"] = True

    def _as_earlier(self, old: Json, earlier: Workspaces) -> Json:
        """The workspace at the path of an earlier one, under that one's key. A move may have taken the key along."""
        key, present = earlier._key_of(old), self._by_path.get(old["path"])
        if present is not None and self._key_of(present) == key:
            return present
        is_default = self._state.get("defaultWorkspaceId") in (None, key)
        if moved := self._table.get(key):
            position = self._position_of(key)
            self._remove(moved)
            self._add(self._free_key(moved["path"]), moved, position)
        if present is not None:
            self._remove(present)
        record: Json = old | {"sessionIds": present["sessionIds"] if present else []}
        self._add(key, record, earlier._position_of(key))
        if is_default and earlier._state.get("defaultWorkspaceId") == key:
            self._state["defaultWorkspaceId"] = key
        return record

    def _unmark(self, session_ids: set[str], earlier: Workspaces) -> None:
        for mark in self._marked:
            self._take_mark(mark, session_ids - earlier._marked[mark])

    def put_back(self, session_ids: Collection[str], earlier: Workspaces) -> None:
        """List these sessions where an earlier version of the file did, and keep all else as it is now."""
        left = {record["path"] for session in session_ids if (record := self._by_session.get(session))}
        returned_to = {}
        for session_id in session_ids:
            if old := earlier._by_session.get(session_id):
                if old["path"] not in returned_to:
                    self._as_earlier(old, earlier)
                    returned_to[old["path"]] = old
                self._put(session_id, self._by_path[old["path"]])
            else:
                self._put(session_id, None)
        for path, old in returned_to.items():
            order = {session: position for position, session in enumerate(old["sessionIds"])}
            self._by_path[path]["sessionIds"].sort(key=lambda session: order.get(session, -1))
        self._unmark({session for session in session_ids if not earlier._knows(session)}, earlier)
        self._remove_emptied(left, earlier)

    def _remove_emptied(self, paths: Iterable[str], earlier: Workspaces) -> None:
        """Unless it stood empty before too."""
        for path in paths:
            was_empty = path in earlier._by_path and not earlier._by_path[path]["sessionIds"]
            if path in self._by_path and not self._by_path[path]["sessionIds"] and not was_empty:
                self._remove(self._by_path[path])

    def put_under(self, cwds: dict[str, str]) -> None:
        """Take each session that is listed, but not under its folder, to there."""
        left = set()
        for session_id, cwd in cwds.items():
            if session_id in self._by_session and not self.is_under(session_id, cwd):
                left.add(self._by_session[session_id]["path"])
                self._put(session_id, self._record_at(self._real_path(cwd) or cwd))
        self._remove_emptied(left, Workspaces(self._path, None))
