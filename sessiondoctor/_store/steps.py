"""The things that a transaction can do to a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from sessiondoctor._codec.slices import Slices

Role = Literal["log", "cache", "workspaces", "schedules", "attachment"]


class Write(NamedTuple):
    """`before` is the hash that the file must still have, or None if it must not exist."""

    role: Role
    path: Path
    data: Slices
    before: str | None = None
    like: Path | None = None  # gives a new file its mode, owner and time
    made_from: Path | None = None  # the file that a log or an attachment comes from
    enters: tuple[str, ...] = ()  # the sessions whose entries in the list of workspaces this changes


class Rename(NamedTuple):
    path: Path
    destination: Path


class Remove(NamedTuple):
    """Only an undo removes anything."""

    path: Path
    before: str


Step = Write | Rename | Remove


def moved(path: Path, source: Path, destination: Path) -> Path:
    """Where a path is once a file or folder has been renamed."""
    return destination / path.relative_to(source) if path.is_relative_to(source) else path


def before_steps(path: Path, steps: Sequence[Step]) -> Path:
    """Where the file is now that will have this path after the steps."""
    for step in reversed(steps):
        if isinstance(step, Rename):
            path = moved(path, step.destination, step.path)
    return path
