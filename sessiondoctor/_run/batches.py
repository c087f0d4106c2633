"""Plans many logs and publishes them in batches, so that the files which all sessions share are written seldom."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._errors import PartlyDone
from sessiondoctor._limits import MIB
from sessiondoctor._results import FileChange, SessionResult
from sessiondoctor._rules.file import damaged_frame
from sessiondoctor._run import pool
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._run.plan import Plan
from sessiondoctor._run.publish import needs_shared_files, publish, steps_on_shared_files
from sessiondoctor._run.sessions import Planner, guarded
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Write
from sessiondoctor._store.stored_log import StoredLog
from sessiondoctor._store.transaction import FAILURES, Transaction

_BATCH_BYTES = 64 * MIB


class _Planned(NamedTuple):
    source: Source
    plan: Plan
    work: Callable[[Source], Plan]  # makes the plan again, should the log have changed

    @property
    def shares_files(self) -> bool:
        return self.source.stored is not None and needs_shared_files(self.source.stored, self.plan)


def _planned(
    planner: Planner, sources: Sequence[Source], options: Options, progress: Progress | None
) -> Iterator[_Planned]:
    """A damaged log is planned a second time, in this process, where the search for a wrong bit can show its bar."""
    quick = partial(guarded, planner, options)
    thorough = partial(guarded, planner, options.with_bit_search(progress))
    for source, plan in zip(sources, pool.run(quick, sources, options.jobs, progress), strict=True):
        found = (finding.rule for finding in (*plan.result.findings, *plan.result.cured))
        if options.allows_bit_search and damaged_frame.RULE.id in found:
            yield _Planned(source, thorough(source), thorough)
        else:
            yield _Planned(source, plan, quick)


def _batches(planned: Iterable[_Planned]) -> Iterator[list[_Planned]]:
    """Until a plan needs the shared files, there is no reason to wait for more."""
    batch: list[_Planned] = []
    size = 0
    for each in planned:
        batch.append(each)
        size += sum(len(step.data) for step in each.plan.steps if isinstance(step, Write))
        if size >= _BATCH_BYTES or not batch[0].shares_files:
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


def _write_shared_files(transaction: Transaction, batch: list[_Planned]) -> _SharedFiles:
    by_home: dict[Path, dict[Path, tuple[StoredLog, Plan]]] = defaultdict(dict)
    for source, plan, _ in (each for each in batch if each.shares_files):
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
    for batch in _batches(_planned(planner, sources, options, progress)):
        served, receipts = _write_shared_files(transaction, batch)
        for source, plan, work in batch:
            result, *branches = publish(transaction, source, plan, work, has_shared_files=source.path in served)
            yield source, [replace(result, changes=receipts.get(source.path, ()) + result.changes), *branches]
