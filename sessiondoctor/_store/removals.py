"""Which sessions the user took out of a home with `remove`, so that nobody takes them for lost."""

from collections.abc import Iterable
from pathlib import Path

from sessiondoctor._store import files, records
from sessiondoctor._store.layout import OWN_FOLDER, id_of_folder
from sessiondoctor._store.records import Change
from sessiondoctor._store.steps import Rename

PRUNED_SESSIONS = "pruned-sessions"  # in the doctor's folder: the ids of those whose records `prune` has deleted


def set_aside_by(change: Change) -> list[Rename]:
    """The folders of a session and its subagents, if this change removed them and still stands."""
    is_a_removal = change.command == "remove" and change.stands()
    return [step for step in change.steps if isinstance(step, Rename)] if is_a_removal else []


def list_of_pruned(ids: Iterable[str]) -> bytes:
    return "".join(f"{session_id}\n" for session_id in sorted(ids)).encode(errors="replace")


class Removals:
    def __init__(self, home: Path) -> None:
        text = files.read_if_present(home / OWN_FOLDER / PRUNED_SESSIONS) or b""
        self.pruned = set(text.decode(errors="replace").splitlines())
        self.had_pruned = bool(self.pruned)
        self._set_aside: set[tuple[Path, str]] = set()  # the root of each, with its id
        for change in (change for run in reversed(list(records.runs(home))) for change in run.changes):
            self._set_aside |= {(step.path.parents[1], id_of_folder(step.path.name)) for step in set_aside_by(change)}
            for log in change.logs if change.command == "import" and not change.is_undone else ():
                self._set_aside.discard((log.path.parents[2], id_of_folder(log.path.parent.name)))
                self.pruned.discard(id_of_folder(log.path.parent.name))

    @property
    def has_any(self) -> bool:
        return bool(self.pruned or self._set_aside)

    def has(self, session_id: str, root: Path | None = None) -> bool:
        """Whether it was removed from this store, or else from any, and has not been imported again."""
        if session_id in self.pruned or root is not None:
            return session_id in self.pruned or (root, session_id) in self._set_aside
        return any(session_id == removed for _, removed in self._set_aside)
