"""Rewrites logs of which some may be migrated. A parent's new log lists its subagents, so they are dealt with first."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._formats.format import is_older_than
from sessiondoctor._results import SessionResult
from sessiondoctor._run.opening import OpenSession
from sessiondoctor._run.options import Options
from sessiondoctor._run.survey import Survey
from sessiondoctor._run.writing import Writer
from sessiondoctor._store.plan import Plan
from sessiondoctor._store.selection import Selection
from sessiondoctor._store.sources import Source

# It is told whether the log is of an older format, and lies where a new one can be put beside it.
MigratingPlanner = Callable[[OpenSession, bool], Plan]


def add_old_subagents(selection: Selection, options: Options) -> None:
    """A session is migrated with its subagents."""
    for chosen in selection.stores.values():
        children = chosen.store.descendants(folder.id for folder in chosen.folders)
        chosen.scopes |= {each.path for each in children if is_older_than(options.target_format, each.current.version)}


def _waves(sources: list[Source]) -> list[list[Source]]:
    """Groups the logs so that subagents come before their parents, whose catalog records what dsh can read of them."""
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


def _plan(planner: MigratingPlanner, held_back: frozenset[Path], session: OpenSession) -> Plan:
    """`held_back` are the folders that are out of place, or whose log dsh cannot open."""
    source = session.source
    if source.stored is None:
        return planner(session, False)
    stored = source.stored._replace(unreadable_subagents=held_back.intersection(source.stored.subagents))
    is_old = is_older_than(session.options.target_format, stored.generation.version)
    is_in_place = not stored.is_stray and source.path.parent not in held_back
    return planner(replace(session, source=source._replace(stored=stored)), is_old and is_in_place)


def rewrite_subagents_first(
    found: Survey, sources: Sequence[Source], planner: MigratingPlanner, writer: Writer
) -> list[tuple[Source, list[SessionResult]]]:
    """As `Writer.rewrite`, in the order of `sources`."""
    held_back = {folder for folder, faults in found.layout.items() if any(f.severity == "problem" for f in faults)}
    results: dict[int, list[SessionResult]] = {}  # by identity, since the logs of a ZIP file share a path
    for wave in _waves(list(sources)):
        for source, own in writer.rewrite(wave, partial(_plan, planner, frozenset(held_back))):
            results[id(source)] = own
            if {"open", "upgrade"} & {harm for problem in own[0].problems for harm in problem.breaks}:
                held_back.add(source.path.parent)
    return [(source, results[id(source)]) for source in sources]
