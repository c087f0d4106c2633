"""Plans many logs and publishes them in batches, so that the files which all sessions share are written seldom."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sessiondoctor._limits import MIB
from sessiondoctor._results import FileChange, PartlyDone, SessionResult
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.plan import Plan
from sessiondoctor._run.planning import Planned, planned
from sessiondoctor._run.publish import needs_shared_files, publish, steps_on_shared_files
from sessiondoctor._run.sessions import Planner
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Write
from sessiondoctor._store.stored_log import StoredLog
from sessiondoctor._store.transaction import FAILURES, Transaction

_BATCH_BYTES = 64 * MIB


def _shares_files(each: Planned) -> bool:
    return each.source.stored is not None and needs_shared_files(each.source.stored, each.plan)


def _batches(plans: Iterable[Planned]) -> Iterator[list[Planned]]:
    """Until a plan needs the shared files, there is no reason to wait for more."""
    batch: list[Planned] = []
    size = 0
    for each in plans:
        batch.append(each)
        size += sum(len(step.data) for step in each.plan.steps if isinstance(step, Write))
        if size >= _BATCH_BYTES or not _shares_files(batch[0]):
            yield batch
            batch, size = [], 0
    yield batch


class _SharedFiles(NamedTuple):
    served: set[Path]  # the logs for which they were written. Any other writes them in its own change.
    receipts: dict[Path, tuple[FileChange, ...]]  # under the first log of each home


def _is_free(transaction: Transaction, stored: StoredLog) -> bool:
    with suppress(*FAILURES), transaction.locked(stored.home, to_move=[stored.folder]):
        return True
    return False


def _write_shared_files(transaction: Transaction, batch: list[Planned]) -> _SharedFiles:
    by_home: dict[Path, dict[Path, tuple[StoredLog, Plan]]] = defaultdict(dict)
    for source, plan, _ in filter(_shares_files, batch):
        if source.stored and _is_free(transaction, source.stored):
            by_home[source.stored.home][source.path] = source.stored, plan
    shared = _SharedFiles(set(), {})
    for home, plans in by_home.items():
        if len(plans) == 1:
            continue
        first = next(iter(plans))
        try:
            with transaction.locked(home):
                steps = steps_on_shared_files(home, list(plans.values()))
                shared.receipts[first] = transaction.commit(home, None, steps)
                shared.served.update(plans)
        except PartlyDone as stopped:
            shared.receipts[first] = stopped.done
        except FAILURES:
            pass  # each log meets the failure again, and reports it
    return shared


def published(
    transaction: Transaction, planner: Planner, sources: Sequence[Source], options: Options, progress: Progress | None
) -> Iterator[tuple[Source, list[SessionResult]]]:
    """For each log its result, then one for each session that was split off it."""
    for batch in _batches(planned(planner, sources, options, progress)):
        served, receipts = _write_shared_files(transaction, batch)
        for source, plan, work in batch:
            result, *branches = publish(transaction, source, plan, work, has_shared_files=source.path in served)
            yield source, [replace(result, changes=receipts.get(source.path, ()) + result.changes), *branches]
