"""What of a home is old enough to be deleted, before any log has been read. It only looks."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from sessiondoctor._store import files, records
from sessiondoctor._store.attachments import FOLDERS_OF_ATTACHMENTS
from sessiondoctor._store.homes import store_roots
from sessiondoctor._store.layout import OWN_FOLDER, set_aside_path
from sessiondoctor._store.records import PastRun
from sessiondoctor._store.steps import Rename

Kind = Literal["removed-session", "backup", "old-generation", "attachment"]
DIGEST = re.compile(rb"[0-9a-f]{64}")
PRUNED_SESSIONS = "pruned-sessions"  # in the doctor's folder: their ids, so that nobody takes them for lost


class Prunable(NamedTuple):
    kind: Kind
    path: Path
    size: int
    session: str | None = None
    run: int | None = None
    based_on: tuple[tuple[Path, str], ...] = ()  # files that must still have these hashes


def files_under(folder: Path) -> Iterator[Path]:
    """Raises OSError if a part cannot be listed."""

    def unless_it_is_absent(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for parent, _, names in os.walk(folder, onerror=unless_it_is_absent):
        yield from (Path(parent, name) for name in sorted(names))


def _last_written(folder: Path) -> float:
    """An undo adds what it replaced to the folder of its run."""
    return max((path.lstat().st_mtime for path in files_under(folder)), default=0)


def _is_set_aside(path: Path, home: Path) -> bool:
    """A record is input, and must not be able to name anything else for deletion."""
    places = (Path(os.path.realpath(set_aside_path(root, root))) for root in store_roots(home))
    return path.is_dir() and not path.is_symlink() and Path(os.path.realpath(path)).parent.parent in places


def _removed_by(run: PastRun, home: Path) -> Iterator[Prunable]:
    for change in run.changes:
        if change.command == "remove" and change.stands():
            folders = (step.destination for step in change.steps if isinstance(step, Rename))
            for folder in (folder for folder in folders if _is_set_aside(folder, home)):
                yield Prunable("removed-session", folder, files.bytes_under(folder), change.session, run.number)


def old_runs(home: Path, before: float) -> Iterator[Prunable]:
    """The oldest first, each after the sessions that it removed. A run with a record that we cannot read stays."""
    for run in reversed(list(records.runs(home))):
        if not run.unreadable and not run.folder.is_symlink() and _last_written(run.folder) <= before:
            yield from _removed_by(run, home)
            yield Prunable("backup", run.folder, files.bytes_under(run.folder), run=run.number)


def folders_of_runs_that_stay(home: Path, going: Collection[Path]) -> set[Path]:
    """Those of the sessions whose logs they wrote. Their undo needs the older generations."""
    changes = (change for run in records.runs(home) if run.folder not in going for change in run.changes)
    return {change.now_at(log).parent for change in changes if change.stands() for log in change.logs}


def kept_logs(home: Path, going: Collection[Path]) -> Iterator[Path]:
    """Those in the doctor's own folders that stay."""
    for folder in {home / OWN_FOLDER, *(set_aside_path(root, root) for root in store_roots(home))}:
        logs = (path for path in files_under(folder) if ".jsonl" in path.name)
        yield from (log for log in logs if not any(parent in going for parent in log.parents))


def old_attachments(home: Path, before: float) -> dict[str, list[Prunable]]:
    """By digest. A file has several paths, which go together."""
    found: dict[str, list[Prunable]] = {}
    recent = set()
    for path in (path for name in FOLDERS_OF_ATTACHMENTS for path in files_under(home / name)):
        digest = next((part for part in path.parts[-2:] if DIGEST.fullmatch(part.encode(errors="replace"))), None)
        if digest and not path.is_symlink():
            found.setdefault(digest, []).append(Prunable("attachment", path, files.size_of(path)))
            recent |= {digest} if files.modified_at(path) > before else set()
    return {digest: paths for digest, paths in found.items() if digest not in recent}


def files_that_may_cite(home: Path) -> dict[Path, tuple[int, int]]:
    """Every file of the home's stores, of its agents' stores and of its `storages`, with its size and time."""
    folders = [*store_roots(home), *home.glob("agents/*/sessions"), home / "storages"]
    paths = (path for folder in folders for path in files_under(folder) if not path.name.endswith(".lock"))
    return {path: (facts.st_size, facts.st_mtime_ns) for path in paths for facts in [path.stat()]}


def removed_ids(home: Path) -> set[str]:
    """Of the sessions that `remove` took, whether or not they have been pruned since. Subagents are not among them."""
    changes = (change for run in records.runs(home) for change in run.changes if change.command == "remove")
    pruned = (files.read_if_present(home / OWN_FOLDER / PRUNED_SESSIONS) or b"").decode(errors="replace")
    return {change.session for change in changes if change.session and change.stands()} | set(pruned.splitlines())
