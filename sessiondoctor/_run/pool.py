"""Runs sessions in worker processes, and yields results in order. Workers only read; the caller does all writing."""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from sessiondoctor._errors import DoctorError
from sessiondoctor._language import language, speak, tr
from sessiondoctor._own_command import own_command, set_own_command
from sessiondoctor._run.options import Progress
from sessiondoctor._store.sources import Source

Result = TypeVar("Result")

# In bytes of compressed log. Opening a session costs about as much as reading this many.
_PER_SESSION = 8 << 10
_WORTH_A_POOL = 3 << 20
_PER_BATCH = 1 << 19


def weight(source: Source) -> int:
    return source.size + _PER_SESSION


def _batches(sources: Sequence[Source], size: int) -> Iterator[list[Source]]:
    batch: list[Source] = []
    held = 0
    for source in sources:
        batch.append(source)
        if (held := held + weight(source)) >= size:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


def _keep_freed_memory() -> None:
    """glibc hands each log's memory back and faults it in again, unless it has once seen a larger block freed."""
    bytes(16 << 20)


def _start_worker(spoken: str, command: str) -> None:
    import multiprocessing
    import threading

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    speak(spoken)
    set_own_command(command)
    _keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all
    threading.Thread(target=leave_with_parent, daemon=True).start()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A worker inherits this, so that Ctrl-C cannot hit it while it is still starting."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _run_batch(work: Callable[[Source], Result], batch: list[Source]) -> list[Result]:
    return [work(source) for source in batch]


def _in_pool(work: Callable[[Source], Result], batches: list[list[Source]], jobs: int) -> Iterator[Result]:
    import multiprocessing
    from concurrent.futures import Future, ProcessPoolExecutor
    from concurrent.futures.process import BrokenProcessPool

    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(jobs, initializer=_start_worker, initargs=(language(), own_command()))
    waiting: deque[Future[list[Result]]] = deque()
    try:
        for batch in batches:
            with _interrupts_held():
                waiting.append(pool.submit(_run_batch, work, batch))
            if len(waiting) > 4 * jobs:  # results hold whole logs, so only a few may wait
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()
    except BrokenProcessPool:
        raise DoctorError(tr("a worker process was killed, probably for lack of memory; try --jobs 1")) from None
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        raise
    finally:
        pool.shutdown(wait=not waiting)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run(
    work: Callable[[Source], Result], sources: Sequence[Source], jobs: int | None, progress: Progress | None
) -> Iterator[Result]:
    _keep_freed_memory()
    total = sum(map(weight, sources))
    if jobs is None:
        jobs = _cores() if total >= _WORTH_A_POOL else 1
    batches = list(_batches(sources, min(_PER_BATCH, total // (2 * max(jobs, 1)))))
    jobs = min(jobs, len(batches), 61)  # Windows can wait for no more
    done = 0
    if progress:
        progress(done, total)
    for source, result in zip(sources, _in_pool(work, batches, jobs) if jobs > 1 else map(work, sources), strict=True):
        yield result
        if progress:
            progress(done := done + weight(source), total)
