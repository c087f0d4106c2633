"""The errors that reach a user as a sentence."""

import os

from sessiondoctor._paths import plain


class DoctorError(Exception):
    """The work could not be done; the message says why and what to do."""

    def __str__(self) -> str:
        return plain(super().__str__())


class OverLimit(DoctorError):
    """The input is larger, longer or deeper than the doctor agrees to read."""


class InSqlite(DoctorError):
    """The log is only an old copy of the session."""

    def __init__(self) -> None:
        super().__init__("dsh keeps the session in its SQLite store, which the doctor does not read; this log is stale")


class InUse(DoctorError):
    """dsh has the session open, or wrote to it meanwhile."""


class CannotFix(Exception):
    """The only thing that a cure may raise. Its message tells the user why the cure does not work on this log."""


def bug_report(error: Exception) -> str:
    """What to say of an exception that is our own fault."""
    if os.environ.get("SESSIONDOCTOR_DEBUG"):
        raise error
    return f"sessiondoctor has a bug ({type(error).__name__}); SESSIONDOCTOR_DEBUG=1 shows where"


# What a file or the machine can cause, as opposed to a bug.
EXTERNAL = (DoctorError, OSError, RecursionError, MemoryError)


def as_doctor_error(error: Exception) -> DoctorError:
    if isinstance(error, DoctorError):
        return error
    if isinstance(error, OSError):
        return DoctorError((error.strerror or str(error)) + (f": {error.filename}" if error.filename else ""))
    if isinstance(error, RecursionError):
        return OverLimit("a row is nested more deeply than the limit")
    if isinstance(error, MemoryError):
        return OverLimit("there is not enough memory to read the log")
    return DoctorError(bug_report(error))
