"""For each rule, a recorded log with that fault put in, and a near miss without it."""

from . import calls, chat, files, notes, old_formats, requests, rows, stores, strict_servers, values
from .registry import CASES

__all__ = [
    "CASES",
    "calls",
    "chat",
    "files",
    "notes",
    "old_formats",
    "requests",
    "rows",
    "stores",
    "strict_servers",
    "values",
]
