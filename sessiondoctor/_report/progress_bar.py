"""The progress bar, on standard error."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from sessiondoctor._run.options import Progress

_WORTH_A_BAR = 4 << 20


@contextmanager
def progress_bar(label: str, *, quiet: bool = False) -> Iterator[Progress | None]:
    if quiet or not sys.stderr.isatty() or os.environ.get("NO_COLOR"):
        yield None
        return
    with ExitStack() as stack:

        @cache
        def display() -> Any:
            from rich import console, progress

            # No refresh thread: workers are forked while the bar is up.
            bars = progress.Progress(console=console.Console(stderr=True), transient=True, auto_refresh=False)
            bars.add_task(label)
            return stack.enter_context(bars)

        def advance(done: int, total: int, task: str = "") -> None:
            if not task and total < _WORTH_A_BAR:
                return
            bar = display().tasks[0]
            if abs(done - bar.completed) * 200 >= total or done == 0:
                display().update(bar.id, description=task or label, completed=done, total=total, refresh=True)

        yield advance
