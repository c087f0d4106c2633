"""`import`: brings exports, loose logs and other homes into a home. Nothing is written until all have been read."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from sessiondoctor._commands.move import workspace_path
from sessiondoctor._errors import ChangedMeanwhile, DoctorError, as_doctor_error
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute
from sessiondoctor._results import FileChange, Report, SessionResult
from sessiondoctor._run.import_plan import Arrival, Arrivals
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.publish import sidebar_entries, steps_for_new_sessions, with_shared_change
from sessiondoctor._run.sessions import failed
from sessiondoctor._run.survey import report
from sessiondoctor._store import caches, files
from sessiondoctor._store.attachment_sources import forget_archives
from sessiondoctor._store.attachments import Wanted
from sessiondoctor._store.destination import Destination
from sessiondoctor._store.duplicates import deduplicated
from sessiondoctor._store.inventory import generations
from sessiondoctor._store.layout import default_home
from sessiondoctor._store.selection import PathOrId, Selection, resolve
from sessiondoctor._store.sources import Source, source_of
from sessiondoctor._store.steps import Write
from sessiondoctor._store.transaction import FAILURES, PartlyDone, Transaction
from sessiondoctor._store.workspaces import entering


def _sources(selection: Selection) -> list[Source]:
    if selection.unreadable:
        raise DoctorError(next(iter(selection.unreadable.values())))
    sources = []
    for chosen in selection.stores.values():
        store, unique = chosen.store, deduplicated(chosen.store)
        wanted = {*chosen.folders, *store.descendants(folder.id for folder in chosen.folders)}
        sources += [source_of(store, folder) for folder in store.folders.values() if folder in wanted]
        sources += [Source(path) for path in unique.flat_sessions if chosen.includes(path)]
    return sources + selection.loose


def _attachment_writes(home: Path, wanted: Wanted, file: Source, max_size: int) -> list[Write]:
    data = file.read(max_size)
    if files.sha256(data) != wanted.digest:
        raise DoctorError(tr("{path} changed while the doctor was reading it", path=file.path))
    return [Write("attachment", path, data) for path in wanted.paths(home) if not os.path.lexists(path)]


def _bring_attachments(transaction: Transaction, home: Path, arrivals: Arrivals, max_size: int) -> list[FileChange]:
    """Before any log, since a session whose image is missing is stuck."""
    changes: list[FileChange] = []
    for wanted, file in arrivals.attachments.items():
        with transaction.locked(home):
            changes += transaction.commit(home, None, _attachment_writes(home, wanted, file, max_size))
    return changes


def _write(transaction: Transaction, into: Destination, arrival: Arrival) -> SessionResult:
    new = arrival.new
    try:
        with transaction.locked(into.home, [new.write.path.parent] if arrival.replaced else []):
            if arrival.replaced is None:
                steps = steps_for_new_sessions(into, [new])
            elif generations(arrival.replaced.parent)[-1].path != arrival.replaced:
                raise ChangedMeanwhile
            else:
                steps = [*caches.resets(into.home, new.header["id"], new.inherited), new.write]
            return replace(new.result, changes=transaction.commit(into.home, new.result.id, steps))
    except FAILURES as error:
        return failed(new.result, error)


def import_sessions(
    sources: Iterable[PathOrId],
    home: PathOrId | None,
    workspace: str | None,
    options: Options,
    progress: Progress | None = None,
) -> Report:
    options = options.with_bit_search(progress) if options.allows_bit_search else options
    into = Destination.in_home(absolute(home) if home else default_home(), options.max_size)
    transaction = Transaction("import", dry_run=options.dry_run)
    try:
        arrivals = Arrivals(into, workspace and workspace_path(workspace), options)
        for source in _sources(resolve(sources, options.max_size)):
            arrivals.take(source)
        brought = _bring_attachments(transaction, into.home, arrivals, options.max_size)
    except PartlyDone as error:
        raise as_doctor_error(error.reason) from None
    finally:
        forget_archives()
    results = [_write(transaction, into, arrival) for arrival in arrivals.planned.values()] + arrivals.unchanged
    results[0] = replace(results[0], changes=(*brought, *results[0].changes))
    # Also those that were there: a run that was stopped may not have got as far as the list.
    if entries := sidebar_entries(result for result in results if result.home and not result.error):
        results = with_shared_change(transaction, into.home, results, partial(entering, into.home, entries))
    return report("import", results, dry_run=options.dry_run)
