"""Joins what is known of a store as a whole with what each log says, into one report."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import Struct, field

from sessiondoctor._errors import DoctorError
from sessiondoctor._paths import plain
from sessiondoctor._repair.loop import treat
from sessiondoctor._repair.prognosis import foresee
from sessiondoctor._repair.stores import StorePatient
from sessiondoctor._results import Finding, Report, SessionResult
from sessiondoctor._rules.fault import HEADER
from sessiondoctor._rules.store import unlisted_session
from sessiondoctor._run.options import Options
from sessiondoctor._run.recent import has_changed, is_worth_reading
from sessiondoctor._run.sessions import failed, guarded, plan_scan, unchecked
from sessiondoctor._store.duplicates import deduplicated
from sessiondoctor._store.selection import Chosen, PathOrId, Selection, resolve
from sessiondoctor._store.sources import Source, source_of, source_of_flat_file


def hides_the_session(finding: Finding) -> bool:
    """While a header cannot be read, dsh drops the session from the sidebar for good."""
    return finding.row == HEADER.number and "open" in finding.breaks and finding.command == "fix"


class Survey(Struct):
    sources: list[Source] = field(default_factory=list)
    # Entries that are no session of the target, but are broken or break it.
    others: list[SessionResult] = field(default_factory=list)
    bystanders: list[Source] = field(default_factory=list)  # strays outside the target, which are only examined
    layout: dict[Path, list[Finding]] = field(default_factory=lambda: defaultdict(list))  # by session folder

    def add_store(self, chosen: Chosen, options: Options) -> None:
        """Logs are examined as a plain `fix` would find them, once it has put the store in order."""
        outcomes, in_order, _ = foresee(StorePatient(chosen.store, options.target_format), treat)
        store, unique = in_order.store, deduplicated(in_order.store)
        folders = {folder.found_at: folder for folder in unique.keepers if chosen.includes(folder.found_at)}
        outside: dict[Path, list[Finding]] = defaultdict(list)
        for outcome in outcomes:
            assert outcome.entry is not None
            if outcome.entry.path in folders:
                self.layout[outcome.entry.path].append(outcome.finding)
            elif outcome.is_problem and not chosen.excludes(outcome.entry.path):
                outside[outcome.entry.path].append(outcome.finding)
        for path, findings in outside.items():
            self.others.append(SessionResult(file=str(path), home=str(store.home), findings=tuple(findings)))
        for path, error in store.unlistable.items():
            if chosen.includes(path):
                self.others.append(failed(SessionResult(file=str(path), home=str(store.home)), error))
        for folder in unique.keepers:
            is_out_of_order = any(finding.severity == "problem" for finding in self.layout.get(folder.found_at, ()))
            if options.since is not None and not is_out_of_order and not is_worth_reading(store, folder, options.since):
                continue
            if folder.found_at in folders and folder.error:  # nothing says whether it is a session or a stray copy
                self.others.append(unchecked(source_of(store, folder), folder.error))
            # A stray breaks every session, so it is examined whatever the target.
            elif folder.found_at in folders or (folder.current in folder.strays and folder.header):
                self._add(source_of(store, folder), is_chosen=folder.found_at in folders)
        for path, header in unique.flat_sessions.items():
            self._add(source_of_flat_file(store, path, header), is_chosen=chosen.includes(path))

    def _add(self, source: Source, *, is_chosen: bool) -> None:
        (self.sources if is_chosen else self.bystanders).append(source)

    def completed(self, source: Source, result: SessionResult) -> SessionResult:
        layout = self.layout.get(source.path.parent, []) if source.stored else []
        if layout and any(map(hides_the_session, (*result.findings, *result.cured))):  # its cure lists it again
            layout = [finding for finding in layout if finding.rule != unlisted_session.RULE.id]
        return replace(result, findings=(*layout, *result.findings)) if layout else result


def selected(paths: Iterable[PathOrId], options: Options) -> Selection:
    return resolve(paths, options.max_size, exclude=options.exclude, empty_ok=options.empty_ok)


def survey(selection: Selection, options: Options) -> Survey:
    found = Survey()
    for chosen in selection.stores.values():
        found.add_store(chosen, options)
    found.others += (guarded(partial(plan_scan, options), source).result for source in found.bystanders)
    for source in selection.loose:
        if options.since is None or source.piped is not None or has_changed([source.path], options.since):
            found.sources.append(source)
    for path, why in selection.unreadable.items():
        found.others.append(failed(SessionResult(file=str(path)), DoctorError(why)))
    return found


def exit_code(sessions: Iterable[SessionResult], fail_on: str = "problem") -> int:
    code = 0
    for session in sessions:
        if session.outcome == "failed":
            return 2
        fails = {"note": session.findings, "problem": session.problems, "stuck": session.health == "stuck", "never": ()}
        if session.outcome == "in-use":
            code = 3
        elif fails[fail_on]:
            code = max(code, 1)
    return code


def _with_plain_paths(result: SessionResult) -> SessionResult:
    changes = tuple(
        replace(
            change,
            path=plain(change.path),
            moved_to=change.moved_to and plain(change.moved_to),
            backup=change.backup and plain(change.backup),
        )
        for change in result.changes
    )
    return replace(result, file=plain(result.file), home=result.home and plain(result.home), changes=changes)


def report(
    command: str, sessions: Iterable[SessionResult], *, dry_run: bool = False, fail_on: str = "problem"
) -> Report:
    results = tuple(map(_with_plain_paths, sessions) if sys.platform == "win32" else sessions)
    return Report(command=command, sessions=results, exit_code=exit_code(results, fail_on), dry_run=dry_run)
