"""What happens when the terminal is closed, or the program is told to end."""

import os
import signal
from contextlib import suppress
from types import FrameType

from sessiondoctor._store import temporary


def _end(number: int, frame: FrameType | None) -> None:
    """A log is safe at any instant, so nothing is unwound. A dsh that we started would write its folder again."""
    if folders := temporary.folders_in_use():
        import psutil

        children = psutil.Process().children(recursive=True)
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        psutil.wait_procs(children, timeout=1)
        for folder in folders:
            temporary.remove_folder(folder)
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


def clean_up_on_signals() -> None:
    """One that is ignored, as under `nohup`, stays so. Windows sends SIGBREAK when its console is closed."""
    for name in "SIGHUP", "SIGTERM", "SIGBREAK":
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _end)
