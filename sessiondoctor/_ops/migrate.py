"""`migrate`: repairs each old log in memory, converts it, and writes only the new generation."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from sessiondoctor._engine import Consent, treat, treat_file
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.vocabulary import NEWEST
from sessiondoctor._limits import MIB
from sessiondoctor._migrate.chain import migrated
from sessiondoctor._ops import pool, relatives
from sessiondoctor._ops.examine import Plan, describe, examine, guarded, store_findings, surroundings
from sessiondoctor._ops.options import Options, Progress
from sessiondoctor._ops.publish import Publisher, encoded, new_session
from sessiondoctor._ops.survey import report, survey
from sessiondoctor._results import Finding, Report, SessionResult
from sessiondoctor._rules.rejections import UPLOAD_ADVICE, UPLOAD_BYTES
from sessiondoctor._store import files
from sessiondoctor._store.journal import Write
from sessiondoctor._store.layout import log_name
from sessiondoctor._store.sources import Source
from sessiondoctor._store.targets import Chosen, Target, resolve


def _as_it_is(source: Source, blob: bytes, options: Options) -> Plan:
    version = min(source.place.generation.version if source.place else 0, NEWEST)
    return Plan(examine(source, blob, replace(options, target=max(options.target, version))))


def _upload_warning(size: int) -> Finding:
    detail = f"dsh will upload this log of {size / MIB:,.0f} MiB with its requests, which some releases try all at once"
    return Finding(rule="upload-deadlock", detail=detail, severity="note", advice=UPLOAD_ADVICE)


def plan_migration(options: Options, held_back: frozenset[Path], source: Source) -> Plan:
    place, to = source.place, options.target
    blob = source.read(options.max_size)
    if place is None or place.generation.version >= to or place.folder in held_back:
        return _as_it_is(source, blob, options)
    consent = Consent(options.allow, migrating=True)
    repaired = treat_file(blob, surroundings(source, blob, options), consent, options.max_size)
    outside = store_findings(source, repaired.exam, options)
    obstacles = [f for f in (*repaired.problems, *outside) if f.severity == "problem" and f.remedy != "migrate"]
    if repaired.exam is None or any(finding.rule != "foreign-workspace" for finding in obstacles):
        return _as_it_is(source, blob, options)
    children = relatives.children(place, options.max_size, held_back) if to == NEWEST else []
    branches = (treat(branch, repaired.exam.around, consent).exam for branch in repaired.branches)
    new, *forks = [migrated(repaired.exam, to, consent, children), *(migrated(b, to, consent) for b in branches if b)]
    result = describe(source, repaired.exam)
    if new.exam is None or (problems := [problem for log in (new, *forks) for problem in log.problems]):
        return Plan(replace(result, findings=tuple(new.problems if new.exam is None else problems)))
    log, compressed = new.exam.log, place.generation.compressed
    plan = Plan(result, source_hash=files.sha256(blob))
    for fork in filter(None, (fork.exam for fork in forks)):
        plan.writes += new_session(place, fork.log)
        plan.branches.append((fork.log.header, fork.inherited))
    path = place.folder / log_name(to, compressed)
    plan.writes.append(Write("log", path, encoded(log, compressed=compressed), like=source.path))
    cured = (*repaired.cured, *repaired.problems, *new.cured)
    notes = (*new.standing, *outside, *([_upload_warning(log.size)] if log.size > UPLOAD_BYTES else []))
    outcome = "repaired-and-converted" if cured else "converted"
    plan.result = replace(result, format=to, outcome=outcome, cured=cured, findings=notes)  # type: ignore[arg-type]
    return plan


def _add_subagents(chosen: Chosen) -> None:
    waiting = chosen.folders
    while waiting:
        waiting = [
            c for parent in waiting for c in chosen.store.subagents.get(parent.id, ()) if not chosen.includes(c.path)
        ]
        chosen.scopes.update(child.path for child in waiting)


def _waves(sources: list[Source]) -> list[list[Source]]:
    """Subagents before their parents, whose catalog records what dsh can read of them."""
    waiting = {source.path.parent: source for source in sources}
    waves = []
    while waiting:
        ready = [s for s in waiting.values() if not (s.place and any(child in waiting for child in s.place.subagents))]
        waves.append(ready or list(waiting.values()))
        for source in waves[-1]:
            del waiting[source.path.parent]
    return waves


def migrate(targets: Iterable[Target], options: Options, progress: Progress | None = None) -> Report:
    if options.target not in (3, 4):
        raise DoctorError("logs can be migrated to format 3 or 4")
    selection = resolve(targets, options.max_size)
    if selection.loose:
        raise DoctorError(f"{selection.loose[0].path} is in no dsh home; migrate works on the sessions of a home")
    for chosen in selection.stores.values():
        _add_subagents(chosen)
    found = survey(selection)
    publisher = Publisher("migrate", options)
    held_back = {folder for folder, faults in found.layout.items() if any(f.severity == "problem" for f in faults)}
    results: dict[Path, SessionResult] = {}
    done, total = 0, sum(map(pool.weight, found.sources))
    for wave in _waves(found.sources):
        work = partial(guarded, partial(plan_migration, options, frozenset(held_back)))
        if progress:
            progress(done, total)
        for source, plan in zip(wave, pool.run(work, wave, options.jobs, None), strict=True):
            results[source.path] = found.completed(source, publisher.publish(source, plan, work))
            if {"open", "upgrade"} & {harm for problem in plan.result.problems for harm in problem.breaks}:
                held_back.add(source.path.parent)
            if progress:
                progress(done := done + pool.weight(source), total)
    return report("migrate", found.others + [results[source.path] for source in found.sources], dry_run=options.dry_run)
