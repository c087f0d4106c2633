"""For each rule, a recorded log with that fault put in, and a near miss without it."""

from . import calls, files, notes, old_formats, rows, stores
from .registry import CASES

__all__ = ["CASES", "calls", "files", "notes", "old_formats", "rows", "stores"]
