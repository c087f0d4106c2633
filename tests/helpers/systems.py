"""What differs between the systems that the tests run on."""

import ctypes
import signal
import sys

import pytest

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")


posix_only = pytest.mark.skipif(WINDOWS, reason="needs POSIX")


def symlink(link, target):
    """Windows needs a privilege for it, and Wine reports success but makes none."""
    try:
        link.symlink_to(target)
    except OSError:
        if not WINDOWS:
            raise
    if not link.is_symlink():
        pytest.skip("cannot make symbolic links here")


def heed_ctrl_c():
    """For a child process. A shell starts background jobs with SIGINT ignored, and the child would inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
