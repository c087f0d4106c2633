"""What to say when the doctor runs in dsh's own shell, whose sandbox blocks writes and hides some folders."""

import os
import sys
from pathlib import PurePath

from sessiondoctor._language import tr

_REPLACED_FOLDERS = ("/tmp", "/dev")  # on Linux, by empty ones. All else can be read.


def is_in_dshs_shell() -> bool:
    return bool(os.environ.get("DSH_SESSION_ID"))


def may_hide(path: str | PurePath) -> bool:
    """Whether a path that is not there may exist outside the sandbox."""
    return is_in_dshs_shell() and sys.platform == "linux" and any(map(PurePath(path).is_relative_to, _REPLACED_FOLDERS))


def with_why_it_is_blocked(reason: str) -> str:
    return tr(
        "{reason}; this is dsh's shell, whose sandbox lets nothing write outside the project. Run the command in a "
        "terminal of your own, or see `doctor mcp --help`",
        reason=reason,
    )


def unseen(path: str | PurePath) -> str:
    return tr("{path} cannot be seen from dsh's shell, whose sandbox may hide it", path=path)
