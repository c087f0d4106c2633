"""Joins what is known of a store as a whole with what each log says."""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from sessiondoctor._codec import sound
from sessiondoctor._errors import DoctorError
from sessiondoctor._repair.loop import treat
from sessiondoctor._repair.outcomes import finding_of
from sessiondoctor._repair.prognosis import foresee
from sessiondoctor._repair.stores import StorePatient
from sessiondoctor._results import Finding, SessionResult
from sessiondoctor._rules.fault import HEADER
from sessiondoctor._rules.rows import bad_header
from sessiondoctor._rules.store import broken_workspace_list, unlisted_session
from sessiondoctor._rules.views.log_file import is_a_header
from sessiondoctor._run.examining import Planner, describe_unchecked, plan_scan, try_plan, why_unchecked
from sessiondoctor._run.opening import open_targets
from sessiondoctor._run.options import Options
from sessiondoctor._run.planning import plan_logs
from sessiondoctor._run.results import FileResult, Result
from sessiondoctor._store import files
from sessiondoctor._store.duplicates import deduplicated
from sessiondoctor._store.listing import Folder, Store
from sessiondoctor._store.selection import Chosen, Selection
from sessiondoctor._store.sources import Source, source_of, source_of_flat_file
from sessiondoctor._store.workspaces import LIST_FILE


def _has_changed(paths: Iterable[Path], since: timedelta) -> bool:
    try:
        return max(map(files.modified_at, paths)) >= time.time() - since.total_seconds()
    except OSError:
        return True  # reading it will say what is wrong


def _may_break_the_list(folder: Folder) -> bool:
    header = folder.header
    if folder.strays or not is_a_header(header) or bad_header.breaks_the_list(header):
        return True
    with suppress(OSError, DoctorError):
        return not sound.starts_soundly(
            files.head_of(folder.current.found_at, 4096), compressed=folder.current.compressed
        )
    return True


def _is_worth_reading(store: Store, folder: Folder, since: timedelta) -> bool:
    paths = [*(log.found_at for log in folder.logs), *store.renamed_logs.get(folder.found_at, ())]
    return _has_changed(paths, since) or _may_break_the_list(folder)


def hides_the_session(finding: Finding) -> bool:
    """While a header cannot be read, dsh drops the session from the sidebar for good."""
    return finding.row == HEADER.number and "open" in finding.breaks and finding.command == "fix"


class Survey(Struct):
    sources: list[Source] = field(default_factory=list)
    files: list[FileResult] = field(default_factory=list)  # that are no session, but are broken or break the store
    # Sessions on which no command works: strays that were not named, and those whose start cannot be read.
    examined: list[tuple[Source, SessionResult]] = field(default_factory=list)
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
                is_named = outcome.entry.session in chosen.named_ids
                finding = replace(outcome.finding, is_minor=False) if is_named else outcome.finding
                self.layout[outcome.entry.path].append(finding)
            elif (outcome.is_problem or outcome.entry.path in chosen.scopes & {store.root}) and not chosen.excludes(
                outcome.entry.path
            ):
                outside[outcome.entry.path].append(outcome.finding)
        for path, findings in outside.items():
            result = replace(FileResult.in_store(store, path), findings=tuple(findings))
            if path.parent.name != "storages" or result not in self.files:  # the stores of a home share its list
                self.files.append(result)
        for path, error in store.unlistable.items():
            if chosen.includes(path):
                self.files.append(replace(FileResult.in_store(store, path), error=error))
        for folder in unique.keepers:
            is_out_of_order = any(finding.severity == "problem" for finding in self.layout.get(folder.found_at, ()))
            is_due = is_out_of_order or folder.id in chosen.named_ids
            if not is_due and options.since is not None and not _is_worth_reading(store, folder, options.since):
                continue
            if folder.found_at in folders and folder.error:  # nothing says whether it is a session or a stray copy
                source = source_of(store, folder)
                self.examined.append((source, describe_unchecked(source, folder.error)))
            # A stray breaks every session, so it is examined whatever the target.
            elif folder.found_at in folders or (folder.current in folder.strays and folder.header):
                self._add(source_of(store, folder), options, is_chosen=folder.found_at in folders)
        for path, header in unique.flat_sessions.items():
            self._add(source_of_flat_file(store, path, header), options, is_chosen=chosen.includes(path))

    def _add(self, source: Source, options: Options, *, is_chosen: bool) -> None:
        if is_chosen:
            self.sources.append(source)
        else:
            self.examined.append((source, try_plan(plan_scan, options, source).result))

    @property
    def others(self) -> list[Result]:
        """The results for all but `sources`."""
        return [*self.files, *(result for _, result in self.examined)]

    def completed(self, source: Source, result: SessionResult) -> SessionResult:
        layout = self.layout.get(source.path.parent, []) if source.stored else []
        if layout and any(map(hides_the_session, (*result.findings, *result.cured))):  # its cure lists it again
            layout = [finding for finding in layout if finding.rule != unlisted_session.RULE.id]
        return replace(result, findings=(*layout, *result.findings)) if layout else result


def survey(selection: Selection, options: Options) -> Survey:
    found = Survey()
    for chosen in selection.stores.values():
        found.add_store(chosen, options)
    for source in selection.loose:
        is_named = source.piped is not None or source.path in selection.named_files
        if options.since is None or is_named or _has_changed([source.path], options.since):
            found.sources.append(source)
    for path, why in selection.unreadable.items():
        found.files.append(FileResult(path, error=DoctorError(why)))
    found.files += stores_left_out(selection)
    return found


def stores_left_out(selection: Selection) -> list[FileResult]:
    """One that the system refuses to read is an error, as such a log is. The others get a note."""
    return [
        FileResult(place.path, home, error=place)
        if place.kind == "unreadable"
        else FileResult(place.path, home, findings=(why_unchecked(place),))
        for place, home in selection.out_of_reach.items()
    ]


def examine_all(planner: Planner, options: Options) -> tuple[list[Result], Options]:
    """For the verbs that only look. Also returns the options with the dsh that the findings assume."""
    with open_targets(options) as (selection, options):
        found = survey(selection, options)
        plans = plan_logs(found.sources, planner, options)
        return [*found.others, *(found.completed(source, plan.result) for source, plan in plans)], options


def faults_of_the_list(store: Store) -> list[FileResult]:
    """For the commands that change the sidebar's list, which they cannot while dsh refuses it."""
    rule = broken_workspace_list.RULE
    findings = tuple(finding_of(rule, fault) for fault in broken_workspace_list.check(store))
    return [replace(FileResult.in_store(store, store.home / LIST_FILE), findings=findings)] if findings else []
