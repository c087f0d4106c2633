"""What a verb has found and done. `_public_results.py` has the part of it that scripts get to see."""

import errno
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sessiondoctor._errors import InUse, as_doctor_error

Consequence = Literal["list", "open", "send", "history", "upgrade"]
Remedy = Literal["fix", "opt-in", "migrate", "manual"]
Health = Literal["healthy", "at-risk", "stuck", "unknown"]
Blame = Literal["history", "setup", "unknown"]
Command = Literal["fix", "migrate"]
SessionOutcome = Literal[
    "unchanged",
    "repaired",
    "converted",
    "repaired-and-converted",
    "created",
    "restored",
    "in-use",
    "failed",
    "moved",
    "updated",
    "partly-repaired",
    "removed",
    "deleted",
]


class Plugin(NamedTuple):
    name: str
    version: str | None = None  # if it is installed in the session's home


class Finding(Struct, frozen=True, kw_only=True):
    """One fault. Only `quote` may hold text from the conversation."""

    rule: str
    detail: str
    severity: Literal["problem", "note"] = "problem"
    breaks: tuple[Consequence, ...] = ()
    remedy: Remedy = "manual"
    row: int | None = None  # the line number; the header is line 1
    seq: int | None = None
    turn: int | None = None
    cure: str | None = None
    loses: str | None = None
    advice: str | None = None
    quote: str | None = None
    command: Command | None = None  # the one that cures it
    allow: tuple[str, ...] = ()  # the rules that the command must be given with --allow
    caused_by: str | None = None  # the rule whose cure left this to be tidied
    withdrawn: str | None = None  # why its cure does not work on this log
    blame: Blame | None = None  # whose fault it is that turns failed; None if it is not about failed turns
    may_have_run: tuple[str, ...] = ()  # tool calls, for the text report
    is_minor: bool = False
    is_cured_by_move: bool = False
    means_missing_rows: bool = False
    plugin: Plugin | None = None  # that wrote the row
    gives_up_something: bool = False  # its cure does, of what is still there
    names_its_turns: bool = False
    tells_the_error: bool = False  # of its session, so a report need not print that too


class FileChange(Struct, frozen=True, kw_only=True):
    """The receipt for one file or folder. A hash is None where there was, or is, no such file."""

    path: str
    sha256_before: str | None = None
    sha256_after: str | None = None
    moved_to: str | None = None
    backup: str | None = None
    run: int | None = None


def health_of(problems: Iterable[Collection[Consequence]], error: str | None) -> Health:
    """Each of the `problems` is given by what it breaks."""
    harms = list(problems)
    if any(harm in ("list", "open", "send") for breaks in harms for harm in breaks):
        return "stuck"
    if harms:
        return "at-risk"
    return "unknown" if error else "healthy"


class SessionResult(Struct, frozen=True, kw_only=True):
    """One log, or one stray entry of a store. `findings` is what is wrong now; `cured`, what this run put right."""

    file: str
    entry: str | None = None
    home: str | None = None
    id: str | None = None
    title: str | None = None
    workspace: str | None = None
    parent: str | None = None
    subagent: bool = False
    format: int | None = None
    size: int = 0
    last_activity: int | None = None
    outcome: SessionOutcome = "unchanged"
    findings: tuple[Finding, ...] = ()
    cured: tuple[Finding, ...] = ()
    changes: tuple[FileChange, ...] = ()
    error: str | None = None
    provider: str | None = None  # of its last request
    can_rewind: bool = False
    is_disk_full: bool = False
    cancelled_prompts: tuple[str, ...] = ()
    diff: tuple[str, ...] = ()
    matching_line: str | None = None

    @property
    def problems(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "problem")

    @property
    def health(self) -> Health:
        return health_of((problem.breaks for problem in self.problems), self.error)


class AskedDsh(NamedTuple):
    path: str
    version: str | None
    format: int
    missing_views: tuple[str, ...]  # that it did not compute


class Report(Struct, frozen=True, kw_only=True):
    command: str
    sessions: tuple[SessionResult, ...]
    exit_code: int
    dry_run: bool = False
    fail_on: str = "problem"
    target: int | None = None  # the number of the format that the findings assume
    knows_dsh: bool = False  # the user's dsh is known to write that format, so `fix` migrates where it must
    asked: AskedDsh | None = None


class PartlyDone(Exception):
    """A change stopped after some of its steps."""

    def __init__(self, reason: Exception, done: Iterable[FileChange]) -> None:
        self.reason = reason
        self.done = tuple(done)


_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


def failed(result: SessionResult, error: Exception) -> SessionResult:
    if isinstance(error, PartlyDone):
        return failed(replace(result, changes=result.changes + error.done), error.reason)
    return replace(
        result,
        outcome="in-use" if isinstance(error, InUse) else "failed",
        error=str(as_doctor_error(error)),
        is_disk_full=isinstance(error, OSError) and error.errno in _DISK_FULL,
    )


def is_migrated(session: SessionResult) -> bool:
    return session.outcome in ("converted", "repaired-and-converted")
