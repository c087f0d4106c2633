"""What a worker hands back: what it found in one log, and the files that it wants written."""

from typing import NamedTuple

from msgspec import Struct, field

from sessiondoctor._codec.values import Json
from sessiondoctor._results import SessionResult
from sessiondoctor._store.steps import Step, Write


class NewSession(NamedTuple):
    result: SessionResult
    header: Json
    inherited: int
    write: Write
    why_not_written: str | None = None  # the user's own dsh refuses it


class Plan(Struct):
    result: SessionResult
    steps: list[Step] = field(default_factory=list)
    source_hash: str | None = None  # of the log that the plan was made from
    inherited: int | None = None  # how many events the rewritten log inherits
    new_sessions: list[NewSession] = field(default_factory=list)

    @property
    def log_write(self) -> Write | None:
        return next((step for step in self.steps if isinstance(step, Write) and step.role == "log"), None)
