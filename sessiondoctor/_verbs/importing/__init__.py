"""`import`: brings exports, loose logs and other homes into a home. Nothing is written until all have been read."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._own_command import own_command
from sessiondoctor._report.change_text import (
    LISTED_ONE_BY_ONE,
    with_outcome,
    write_ending,
    write_named,
)
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page, quoted, short_id
from sessiondoctor._report.sessions import write_name, write_prompt
from sessiondoctor._results import Report
from sessiondoctor._run.opening import open_sessions
from sessiondoctor._run.options import Options, Request, options_with_dsh
from sessiondoctor._run.results import Result, make_report
from sessiondoctor._store.homes import HomeChoice
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.own_stores import OwnStore, own_store_for
from sessiondoctor._store.project_folders import workspace_path
from sessiondoctor._store.removals import Removals
from sessiondoctor._store.selection import PathOrId, Selection
from sessiondoctor._verbs import Done
from sessiondoctor._verbs.importing.candidates import Candidate, chosen_by_id, id_of, import_sources, without_removed
from sessiondoctor._verbs.importing.plan import ImportPlan
from sessiondoctor._verbs.importing.writing import write_import
from sessiondoctor._words import plural, with_commas


class ImportRequest(Request, frozen=True, kw_only=True):
    """Its targets are the sources."""

    workspace: PathOrId | None = None
    only: Sequence[str] = ()
    trust: bool = False


class _Routes:
    """Says which store of the home each log goes to."""

    def __init__(self, selection: Selection, target: Inventory) -> None:
        self._first, self._removals = OwnStore(target.home, target.first_root), cache(Removals)
        stores = (chosen.store for chosen in selection.stores.values())
        self._by_source = {store: own_store_for(store, selection.whole_homes, target) for store in stores}

    def store_for(self, candidate: Candidate) -> OwnStore:
        return self._by_source[candidate.store] if candidate.store else self._first

    def is_removed(self, candidate: Candidate) -> bool:
        """From the home that it would go to, perhaps after the last backup."""
        own = self.store_for(candidate)
        return self._removals(own.home).has(id_of(candidate), own.root)


def _plans_for(
    candidates: Sequence[Candidate], routes: _Routes, target: Inventory, workspace: str | None, options: Options
) -> list[ImportPlan]:
    by_root: dict[Path, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_root[routes.store_for(candidate).root].append(candidate)
    spread = Counter(each for group in by_root.values() for each in set(map(id_of, group))) if len(by_root) > 1 else {}
    twins, plans = {session_id for session_id, stores in spread.items() if stores > 1}, []
    for group in by_root.values():
        plans.append(plan := ImportPlan(routes.store_for(group[0]), target.stores, twins, workspace, options))
        for candidate in group:
            plan.take(candidate._replace(own_store=routes.store_for(candidate)))
        plan.finish()
    return plans


def _import(request: ImportRequest, options: Options) -> tuple[list[Result], list[str]]:
    """Also returns the ids of a backup's sessions that stayed away, since the user had removed them."""
    target, only = Inventory(options.home, options.max_size), request.only
    workspace = workspace_path(os.fspath(request.workspace)) if request.workspace else None
    # `--home` is where the sessions go, so an id among the sources means one of the usual home.
    with open_sessions(
        options.targets, replace(options, home_choice=HomeChoice(options.home_choice.usual))
    ) as selection:
        (found, unread), routes = import_sources(selection, trusts_all=request.trust), _Routes(selection, target)
        candidates = chosen_by_id(found, only) if only else without_removed(found, selection, routes.is_removed)
        coming = set(map(id_of, candidates)) if len(candidates) < len(found) and not only else None
        away = (each for each in found if coming is not None and id_of(each) not in coming)
        removed = sorted({id_of(each) for each in away if each.source.header().get("origin") != "subagent"})
        plans = _plans_for(candidates, routes, target, workspace, options)
        restored = {each for plan in plans for ids in plan.restored.values() for each in ids}
        results = write_import(plans, options, is_all=target.folders_by_id.keys() <= restored)
    return [*results, *unread], removed


def _as_typed(request: ImportRequest, invocation: Invocation) -> str:
    given = {"--workspace": request.workspace, "--home": request.home, "--dsh": invocation.dsh}
    flags = [f"--only {quoted(each)}" for each in request.only]
    flags += [f"{flag} {quoted(str(value))}" for flag, value in given.items() if value] + ["--trust"] * request.trust
    return own_command("import", *(quoted(str(source)) for source in request.targets), *flags)


def import_sessions(request: ImportRequest) -> Done:
    if not request.targets:
        raise DoctorError(tr("name what to import"))
    with options_with_dsh(request) as options:
        options = options.for_homes([options.home])
        results, removed = _import(request, options.with_bit_search() if options.allows_bit_search else options)
    report = make_report("import", results, options)
    invocation = Invocation.of(options, report, targets=())
    invocation = invocation._replace(importing=_as_typed(request, invocation))
    return Done(report, invocation, partial(_write_text, removed=removed), {"import": {"removed": removed}})


def _write_cancelled_prompts(page: Page, report: Report, invocation: Invocation) -> None:
    """At length, since their owner may want to send them again."""
    sessions = [session for session in report.sessions if session.cancelled_prompts]
    if sessions:
        page.line()
        heading = (
            tr("Queued prompts that would be cancelled") if report.dry_run else tr("Queued prompts that were cancelled")
        )
        page.line((heading, "warn"))
    for session in sessions:
        write_name(page, session, invocation)
        for prompt in session.cancelled_prompts:
            write_prompt(page, prompt or tr("(no text)"))


def _attachments_in(report: Report) -> int:
    """A file's second name lies one folder deeper, and is not counted."""
    paths = (Path(change.path) for session in report.sessions for change in session.changes)
    return len([path for path in paths if path.parts[-5:-3] == ("attachments", "v1")])


def _write_text(page: Page, report: Report, invocation: Invocation, removed: Sequence[str]) -> None:
    new, updated, there = (with_outcome(report, outcome) for outcome in ("created", "updated", "unchanged"))
    if report.dry_run:
        headings = tr("Would import {sessions}"), tr("Would import newer turns of {sessions}")
    else:
        headings = tr("Imported {sessions}"), tr("Imported newer turns of {sessions}")
    for heading, sessions in zip(headings, (new, updated), strict=True):
        write_named(page, report, heading.format(sessions=plural(len(sessions), "session")), sessions, invocation)
    if brought := _attachments_in(report):
        heading = tr("Would bring {attachments}") if report.dry_run else tr("Brought {attachments}")
        page.line(heading.format(attachments=plural(brought, "attachment")))
    if there:
        page.line(tr("Already in this home: {sessions}", sessions=plural(len(there), "session")))
    if removed:
        ids = [*map(short_id, removed[:LISTED_ONE_BY_ONE]), *(["..."] if len(removed) > LISTED_ONE_BY_ONE else [])]
        text = tr("Left out, because you had removed them: {ids}. `--only ID` brings one back.", ids=with_commas(ids))
        page.paragraph(text)
    if left := [session for session in report.sessions if session.home is None]:
        page.line((tr("Not imported, for the reasons below: {logs}", logs=plural(len(left), "log")), "bad"))
    _write_cancelled_prompts(page, report, invocation)
    write_ending(page, report, invocation)
