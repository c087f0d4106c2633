"""`migrate`: repairs each old log in memory, converts it, and writes only the new generation."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import MIGRATION_TARGETS, NEWEST, format_named
from sessiondoctor._language import tr
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run.examining import plan_scan
from sessiondoctor._run.new_logs import plan_conversion
from sessiondoctor._run.opening import OpenSession, open_sessions
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.results import Result, report
from sessiondoctor._run.survey import survey
from sessiondoctor._run.writing import Writer
from sessiondoctor._store.plan import Plan
from sessiondoctor._store.selection import PathOrId, Selection
from sessiondoctor._store.sources import Source


def _plan_migration(held_back: frozenset[Path], session: OpenSession) -> Plan:
    """`held_back` are the folders that are out of place, or whose log dsh cannot open."""
    source, options = session.source, session.options
    assert source.stored is not None
    stored = source.stored._replace(unreadable_subagents=held_back.intersection(source.stored.subagents))
    source, to = source._replace(stored=stored), options.target_format
    session = replace(session, source=source)
    log_format = format_named(stored.generation.version) or NEWEST
    if not log_format.upgrades_to(to):
        return plan_scan(session.for_target(log_format))
    if stored.is_stray or source.path.parent in held_back:
        return plan_scan(session)
    return plan_conversion(session)


def _waves(sources: list[Source]) -> list[list[Source]]:
    """Subagents before their parents, whose catalog records what dsh can read of them."""
    waiting, waves = sources, []
    while waiting:
        folders = {source.path.parent for source in waiting}
        parents = [source for source in waiting if source.stored and not folders.isdisjoint(source.stored.subagents)]
        if len(parents) == len(waiting):  # they name each other in a circle
            parents = []
        later = {source.path for source in parents}
        waves.append([source for source in waiting if source.path not in later])
        waiting = parents
    return waves


def _migrate(selection: Selection, options: Options) -> list[Result]:
    if selection.outside_homes:
        raise DoctorError(
            tr("{path} is in no dsh home; migrate works on the sessions of a home", path=selection.outside_homes[0])
        )
    for chosen in selection.stores.values():
        chosen.scopes |= {child.path for child in chosen.store.descendants(folder.id for folder in chosen.folders)}
    found = survey(selection, options)
    writer = Writer("migrate", options)
    held_back = {folder for folder, faults in found.layout.items() if any(f.severity == "problem" for f in faults)}
    results: dict[Path, list[SessionResult]] = {}
    for wave in _waves(found.sources):
        planner = partial(_plan_migration, frozenset(held_back))
        for source, (result, *branches) in writer.rewrite(wave, planner):
            results[source.path] = [found.completed(source, result), *branches]
            if {"open", "upgrade"} & {harm for problem in result.problems for harm in problem.breaks}:
                held_back.add(source.path.parent)
    in_order = [result for source in found.sources for result in results[source.path]]
    return [*found.others, *in_order]


def migrate(paths: Iterable[PathOrId], options: Options, progress: Progress | None = None) -> Report:
    if options.target_format not in MIGRATION_TARGETS:
        raise DoctorError(tr("your dsh writes the oldest format, so there is nothing to migrate to; use `doctor fix`"))
    with open_sessions(paths, options) as selection:
        return report("migrate", _migrate(selection, replace(options, progress=progress)), dry_run=options.dry_run)
