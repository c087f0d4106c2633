"""The errors that reach a user as a sentence."""

import errno
import os
from pathlib import Path
from typing import Literal

from sessiondoctor import _sandbox
from sessiondoctor._language import tr
from sessiondoctor._paths import plain

INTERRUPTED = 130  # the exit code after Ctrl-C

Obstacle = Literal["missing", "relative", "computed", "link", "sqlite", "unreadable"]


class DoctorError(Exception):
    """The work could not be done; the message says why and what to do."""

    def __str__(self) -> str:
        return plain(super().__str__())


class OverLimit(DoctorError):
    """The input is larger, longer or deeper than the doctor agrees to read."""


class InSqlite(DoctorError):
    """The log is only an old copy of the session."""

    def __init__(self) -> None:
        super().__init__(
            tr("dsh keeps the session in its SQLite store, which the doctor does not read; this log is stale")
        )


class OutOfReach(DoctorError):
    """A place that may hold sessions, and why the doctor cannot see them."""

    def __init__(self, path: Path, kind: Obstacle, reason: str, spelling: str | None = None) -> None:
        """`spelling` is how a profile names the store, if `path` is only that profile's patch."""
        super().__init__(reason)
        self.path, self.kind, self.spelling = path, kind, spelling or plain(path)

    @property
    def can_be_located(self) -> bool:
        """Whether the user could help by saying where the store is."""
        return self.kind in ("relative", "computed", "missing")

    def with_its_path(self) -> str:
        return tr("{place}: {text}", place=plain(self.path), text=self)


class InUse(DoctorError):
    """dsh has the session open, or wrote to it meanwhile."""


class ChangedMeanwhile(InUse):
    def __init__(self) -> None:
        super().__init__(
            tr("the file changed while the doctor was working on it; quit dsh, then run the command again")
        )


class CannotFix(Exception):
    """The only thing that a cure may raise. Its message tells the user why the cure does not work on this log."""


def bug_report(error: Exception) -> str:
    """What to say of an exception that is our own fault."""
    if os.environ.get("SESSIONDOCTOR_DEBUG"):
        raise error
    return tr("sessiondoctor has a bug ({name}); SESSIONDOCTOR_DEBUG=1 shows where", name=type(error).__name__)


# What a file or the machine can cause, as opposed to a bug.
EXTERNAL = (DoctorError, OSError, RecursionError, MemoryError)


def reason_for(error: OSError) -> str:
    """The catalogue has the system's commonest sentences."""
    return tr(error.strerror or str(error))


def with_its_cause(text: str, error: OSError) -> str:
    """`text` tells of the error. In dsh's shell, a refusal is the sandbox's."""
    is_refusal = error.errno in (errno.EROFS, errno.EACCES, errno.EPERM)
    return _sandbox.with_why_it_is_blocked(text) if is_refusal and _sandbox.is_in_dshs_shell() else text


def as_doctor_error(error: Exception) -> DoctorError:
    if isinstance(error, DoctorError):
        return error
    if isinstance(error, OSError):
        return DoctorError(with_its_cause(reason_for(error) + (f": {error.filename}" if error.filename else ""), error))
    if isinstance(error, RecursionError):
        return OverLimit(tr("a row is nested more deeply than the limit"))
    if isinstance(error, MemoryError):
        return OverLimit(tr("there is not enough memory to read the log"))
    return DoctorError(bug_report(error))
