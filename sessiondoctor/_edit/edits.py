"""What a cure may ask of the editor. Edits name rows and seqs of the log as it was."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from sessiondoctor._codec.values import Json
from sessiondoctor._log import Log


class Insert(Struct, frozen=True, eq=False):
    """`owner` is the reply that a new result answers: whatever replaces the reply must replace the result too."""

    before: int
    event: Json | Callable[[int], Json]  # a function is given the new row's seq
    owner: int | None = None
    is_inherited: bool = False  # at the end of a fork's inherited history, it belongs to that


class Move(NamedTuple):
    row: int
    before: int
    owner: int | None = None


class Drop(NamedTuple):
    row: int


class Replace(NamedTuple):
    row: int
    event: Json


class SetHeader(NamedTuple):
    header: Json


class Rebuild(NamedTuple):
    """A whole new log, for cures that come before seqs can be trusted. Each branch becomes a session of its own."""

    log: Log
    branches: tuple[Log, ...] = ()


class TakeOver(NamedTuple):
    """Another file of the session holds all that the log does, and more: the log becomes that."""

    path: Path


class SplitOff(NamedTuple):
    """Another file of the session went its own way: it becomes a session of its own."""

    path: Path


Edit = Insert | Move | Drop | Replace | SetHeader | Rebuild | TakeOver | SplitOff
