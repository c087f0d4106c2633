"""Joins what is known of a store as a whole with what each log says, into one report."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from sessiondoctor._errors import DoctorError
from sessiondoctor._ops import strays
from sessiondoctor._ops.examine import failed, unchecked
from sessiondoctor._results import Finding, Report, SessionResult
from sessiondoctor._store.sidecars import Workspaces
from sessiondoctor._store.sources import Source, source_of
from sessiondoctor._store.targets import Chosen, Selection

UNLISTED = Finding(
    rule="unlisted-session",
    detail="the sidebar lists the session under no workspace",
    severity="note",
    remedy="opt-in",
    cure="Entered it in its workspace's list.",
)


@dataclass
class Survey:
    sources: list[Source] = field(default_factory=list)
    # Entries that are no session of the target, but are broken or break it.
    others: list[SessionResult] = field(default_factory=list)
    layout: dict[Path, list[Finding]] = field(default_factory=lambda: defaultdict(list))

    def add_store(self, chosen: Chosen, max_size: int) -> None:
        store = chosen.store
        folders = {folder.path: folder for folder in chosen.folders}
        outside: dict[Path, list[strays.Stray]] = defaultdict(list)
        for stray in strays.inspect(store, max_size):
            if stray.surplus:
                folders.pop(stray.entry, None)
            if stray.entry in folders:
                self.layout[stray.entry].append(stray.finding)
            else:
                outside[stray.entry].append(stray)
        for entry, found in outside.items():
            self.others.append(
                SessionResult(file=str(entry), home=str(store.home), findings=tuple(s.finding for s in found))
            )
        for path, error in store.unlistable.items():
            if chosen.includes(path):
                self.others.append(failed(SessionResult(file=str(path), home=str(store.home)), error))
        for folder in folders.values():
            if folder.error:  # nothing says whether it is a session or a stray copy
                self.others.append(unchecked(source_of(folder), folder.error))
            else:
                self.sources.append(source_of(folder))
        try:
            workspaces = Workspaces(store.home) if store.is_in_a_home else None
        except (OSError, DoctorError):
            return  # only a note depends on it
        for folder in folders.values() if workspaces and workspaces.exists else ():
            is_listable = "cwd" in folder.header and folder.header.get("origin") != "subagent"
            if workspaces and is_listable and folder.id not in workspaces.listed:
                self.layout[folder.path].append(UNLISTED)

    def completed(self, source: Source, result: SessionResult) -> SessionResult:
        layout = self.layout.get(source.path.parent) if source.place else None
        return replace(result, findings=(*layout, *result.findings)) if layout else result


def survey(selection: Selection) -> Survey:
    found = Survey()
    for chosen in selection.stores.values():
        found.add_store(chosen, selection.max_size)
    found.sources += selection.loose
    found.others += (
        failed(SessionResult(file=str(path)), DoctorError(why)) for path, why in selection.unreadable.items()
    )
    return found


def exit_code(sessions: Iterable[SessionResult], fail_on: str = "problem") -> int:
    code = 0
    for session in sessions:
        if session.outcome == "failed":
            return 2
        fails = {"note": session.findings, "problem": session.problems, "stuck": session.health == "stuck", "never": ()}
        code = max(code, 3 if session.outcome == "in-use" else int(bool(fails[fail_on])))
    return code


def report(
    command: str, sessions: Iterable[SessionResult], *, dry_run: bool = False, fail_on: str = "problem"
) -> Report:
    results = tuple(sessions)
    return Report(command=command, sessions=results, exit_code=exit_code(results, fail_on), dry_run=dry_run)
