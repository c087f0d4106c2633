"""What the command does when it is told to stop."""

import atexit
import os
import signal
import time
from collections.abc import Callable
from types import FrameType

from sessiondoctor._store import temporary

_SECONDS_TO_STOP = 3.0


class _Interrupter:
    """Raises KeyboardInterrupt, but not again while the command cleans up and says what it has changed.

    The program in one file gets each Ctrl-C twice: from the terminal, and from the process that unpacked it. A later
    Ctrl-C counts again, so that a command which does not stop can still be ended.
    """

    def __init__(self) -> None:
        self._ignores_until = 0.0

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if (now := time.monotonic()) >= self._ignores_until:
            self._ignores_until = now + _SECONDS_TO_STOP
            raise KeyboardInterrupt


def _end(number: int, frame: FrameType | None) -> None:
    """A log is safe at any instant, so nothing is unwound. A dsh that we started would write its folder again."""
    if folders := temporary.folders_in_use():
        from sessiondoctor._dsh.process import kill_children

        kill_children(os.getpid(), wait=1)
        for folder in folders:
            temporary.remove_folder(folder)
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


def _handle(name: str, handler: Callable[[int, FrameType | None], None]) -> None:
    """A signal that is ignored, as under `nohup`, stays so."""
    if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
        signal.signal(number, handler)


def handle_signals() -> None:
    _handle("SIGINT", _Interrupter())
    # Python removes its handlers as it exits, and a repeated Ctrl-C would then replace the exit code.
    atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)
    for name in "SIGHUP", "SIGTERM", "SIGBREAK":  # Windows sends SIGBREAK when its console is closed
        _handle(name, _end)


def end_at_once_on_ctrl_c() -> None:
    """For a command with a thread that waits for input: Python would wait for that thread."""
    _handle("SIGINT", _end)
