"""What a log allows the model's tools to do."""

from collections.abc import Iterable

from sessiondoctor._codec.values import dig
from sessiondoctor._formats.events import events_of_type

FULL_ACCESS = "danger-full-access"
DEFAULT_MODE = "workspace-write"
SANDBOX_MODES = ("read-only", DEFAULT_MODE, FULL_ACCESS)  # the strictest first


def sandbox_mode(lines: Iterable[bytes]) -> str:
    """The last one that the log sets. dsh's own presets are named after their modes."""
    mode = DEFAULT_MODE
    for event in events_of_type(lines, "sandbox/mode", "permission/preset"):
        named = dig(event, "data", "mode") or dig(event, "data", "preset")
        mode = named if named in SANDBOX_MODES else mode
    return mode
