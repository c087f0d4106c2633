"""Repairs the sessions of a home where they lie: first the layout of each store, then each log."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec import structs

from sessiondoctor._repair.consent import Consent
from sessiondoctor._repair.loop import treat
from sessiondoctor._repair.outcomes import Outcome
from sessiondoctor._repair.stores import StorePatient, after_steps
from sessiondoctor._results import FileChange, SessionResult
from sessiondoctor._run.migrating import MigratingPlanner, add_old_subagents, rewrite_subagents_first
from sessiondoctor._run.results import FileResult, Result, after_its_folder
from sessiondoctor._run.survey import survey
from sessiondoctor._run.writing import Writer
from sessiondoctor._store import files
from sessiondoctor._store.layout import id_of_folder
from sessiondoctor._store.listing import Store
from sessiondoctor._store.selection import Chosen, Selection
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Rename, Step, Write
from sessiondoctor._store.transaction import FAILURES
from sessiondoctor._store.workspaces import Enter, StoreStep, entering


def _with_copies(source: Source, copies: Mapping[str, tuple[Source, ...]]) -> Source:
    session_id = id_of_folder(source.stored.folder.name) if source.stored else str(source.header().get("id"))
    return source._replace(other_copies=copies.get(session_id, ()))


def _carry_out(writer: Writer, store: Store, session_id: str | None, steps: Sequence[Step]) -> tuple[FileChange, ...]:
    renames, writes = (
        [each for each in steps if isinstance(each, Rename)],
        [each for each in steps if isinstance(each, Write)],
    )
    with writer.transaction.locked(store.home):
        if not writer.options.dry_run and not all(files.exists(rename.path) for rename in renames):
            return ()  # another doctor was first
        moved = writer.relocate(store, session_id, renames)
        return moved + writer.write_other_files(store.home, lambda: writes, session_id)


def _enter_all(writer: Writer, home: Path, entries: list[Enter]) -> tuple[FileChange, ...]:
    """Lists the sessions in the sidebar, in one change, since each change would back the whole list up again."""
    session_id = entries[0].session if len(entries) == 1 else None
    return writer.write_other_files(home, partial(entering, home, entries), session_id)


def _carry_out_all(writer: Writer, store: Store, outcomes: list[Outcome]) -> Iterator[tuple[Outcome, FileResult]]:
    entries = [step for outcome in outcomes for step in outcome.steps if isinstance(step, Enter)]
    stopped: set[Path] = set()
    are_entered = False
    for outcome in outcomes:
        assert outcome.entry is not None
        if outcome.entry.path in stopped:
            continue
        result = FileResult.in_store(store, outcome.entry.path)
        repaired = structs.replace(result, cured=(outcome.finding,))
        try:
            if steps := [step for step in outcome.steps if not isinstance(step, Enter)]:
                changes = _carry_out(writer, store, outcome.entry.session, steps)
                result = structs.replace(repaired, changes=changes) if changes else result
            else:
                changes = () if are_entered else _enter_all(writer, store.home, entries)
                result, are_entered = structs.replace(repaired, changes=changes), True
        except FAILURES as error:
            result = structs.replace(result, error=error)
            stopped.add(outcome.entry.path)
        yield outcome, result


def _fix_store(chosen: Chosen, writer: Writer) -> dict[Path, FileResult]:
    """Cures the store's layout, and updates `chosen`. Returns the results by the path that each entry has now."""
    store, options, ids = chosen.store, writer.options, {folder.id for folder in chosen.folders}
    patient = StorePatient(
        store, options.target_format, lambda entry: chosen.includes(entry.path) or entry.session in ids
    )
    results: dict[Path, FileResult] = {}
    done: list[StoreStep] = []
    for outcome, result in _carry_out_all(writer, store, treat(patient, Consent(options.allow)).applied):
        done += [] if result.error else outcome.steps
        if result.cured or result.error:
            results[result.path] = results[result.path].followed_by(result) if result.path in results else result
    if not done:
        return results
    chosen.store = after_steps(store, done)
    if options.dry_run:
        return results
    now_at = {folder.found_at: folder.path for folder in chosen.store.folders.values()}
    chosen.scopes |= {now for was, now in now_at.items() if chosen.includes(was) or was in results}
    chosen.store = store.read_again()
    # What has left the store keeps a key of its own, since another folder may have taken its place.
    return {now_at.get(path, path if result.error else path / "gone"): result for path, result in results.items()}


def fix_in_place(
    selection: Selection, planner: MigratingPlanner, writer: Writer, copies: Mapping[str, tuple[Source, ...]]
) -> list[Result]:
    """`copies` are other copies of the sessions, by id."""
    layout: dict[Path, FileResult] = {}
    for chosen in selection.stores.values():
        layout |= _fix_store(chosen, writer)

    def with_layout(folder: Path, result: SessionResult) -> SessionResult:
        return after_its_folder(layout.pop(folder), result) if folder in layout else result

    if writer.options.target.is_known:
        add_old_subagents(selection, writer.options)
    found = survey(selection, writer.options)
    results: list[Result] = [
        layout.pop(file.path).followed_by(file) if file.path in layout else file for file in found.files
    ]
    results += (with_layout(source.path.parent, result) for source, result in found.examined)
    sources = [_with_copies(source, copies) for source in found.sources] if copies else found.sources
    for source, (result, *branches) in rewrite_subagents_first(found, sources, planner, writer):
        results += [with_layout(source.path.parent, found.completed(source, result)), *branches]
    return [*layout.values(), *results]
