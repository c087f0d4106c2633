"""Finds out why a dsh session is stuck, repairs its log, and migrates old logs.

The names in `__all__` are the public API. Everything that starts with an underscore may change.
"""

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

__version__ = "0.1.0"
__all__ = [
    "DoctorError",
    "FileChange",
    "Finding",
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
