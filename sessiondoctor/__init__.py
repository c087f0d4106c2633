"""Finds out why a dsh session is stuck, repairs its log, and migrates old logs.

The names in `__all__` are the public API. Everything that starts with an underscore may change.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sessiondoctor._api import (
        backup,
        export,
        fix,
        import_sessions,
        list_sessions,
        migrate,
        move,
        rescue,
        rewind,
        scan,
        undo,
    )
    from sessiondoctor._errors import DoctorError
    from sessiondoctor._public_results import FileChange, Finding, Report, SessionResult
    from sessiondoctor._results import Plugin

__version__ = "0.2.0"
__all__ = [
    "DoctorError",
    "FileChange",
    "Finding",
    "Plugin",
    "Report",
    "SessionResult",
    "backup",
    "export",
    "fix",
    "import_sessions",
    "list_sessions",
    "migrate",
    "move",
    "rescue",
    "rewind",
    "scan",
    "undo",
]


def __getattr__(name: str) -> object:
    """The API is loaded when it is first used, since the command line starts sooner without it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sessiondoctor import _api, _errors, _public_results

    return next(getattr(module, name) for module in (_public_results, _errors, _api) if hasattr(module, name))


def __dir__() -> list[str]:
    return [*globals(), *__all__]
