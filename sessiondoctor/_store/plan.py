"""What a verb wants written for one log. It is worked out without a lock, and can be sent from a worker process."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from sessiondoctor._codec.values import Json
from sessiondoctor._results import SessionResult
from sessiondoctor._store.destination import Destination
from sessiondoctor._store.steps import Step, Write


class Replaced(NamedTuple):
    """The log that dsh has opened until now, under the id of a session that is imported."""

    path: Path
    sha256: str


class NewSession(NamedTuple):
    result: SessionResult
    header: Json
    inherited: int  # how many of its events come from the session that it was forked from
    into: Destination
    write: Write
    replaced: Replaced | None = None
    older_generations: Sequence[Write] = ()
    why_not_written: str | None = None  # the user's own dsh refuses it


class Converted(NamedTuple):
    """What dsh's cache must know of a log in its new format."""

    header: Json
    inherited: int


class Plan(Struct):
    result: SessionResult
    steps: list[Step] = field(default_factory=list)
    source_hash: str | None = None  # of the log that the plan was made from
    inherited: int | None = None  # how many events the rewritten log inherits
    converted: Converted | None = None
    unedited: SessionResult | None = None  # the result for the log as it is, if a verb's own edits change it
    new_sessions: list[NewSession] = field(default_factory=list)

    @property
    def log_write(self) -> Write | None:
        return next((step for step in self.steps if isinstance(step, Write) and step.role == "log"), None)
