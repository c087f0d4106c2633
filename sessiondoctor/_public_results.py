"""The results as the API returns them. docs/api.md promises each member."""

from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar

from sessiondoctor import _results
from sessiondoctor._results import Blame, Command, Consequence, Health, Plugin, Remedy, SessionOutcome

_Public = TypeVar("_Public", "Finding", "FileChange", "SessionResult", "Report")


@dataclass(frozen=True, kw_only=True)
class Finding:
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
    command: Command | None = None
    allow: tuple[str, ...] = ()
    caused_by: str | None = None
    withdrawn: str | None = None
    blame: Blame | None = None
    plugin: Plugin | None = None


@dataclass(frozen=True, kw_only=True)
class FileChange:
    """The receipt for one file or folder. A hash is None where there was, or is, no such file."""

    path: str
    sha256_before: str | None = None
    sha256_after: str | None = None
    moved_to: str | None = None
    backup: str | None = None
    run: int | None = None


@dataclass(frozen=True, kw_only=True)
class SessionResult:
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

    @property
    def problems(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "problem")

    @property
    def health(self) -> Health:
        return _results.health_of((problem.breaks for problem in self.problems), self.error)


@dataclass(frozen=True, kw_only=True)
class Report:
    command: str
    sessions: tuple[SessionResult, ...]
    exit_code: int
    dry_run: bool = False


def _copy_as(kind: type[_Public], private: object, **members: Any) -> _Public:
    return kind(**{field.name: getattr(private, field.name) for field in fields(kind)} | members)


def make_public(report: _results.Report) -> Report:
    sessions = (
        _copy_as(
            SessionResult,
            session,
            findings=tuple(_copy_as(Finding, finding) for finding in session.findings),
            cured=tuple(_copy_as(Finding, finding) for finding in session.cured),
            changes=tuple(_copy_as(FileChange, change) for change in session.changes),
        )
        for session in report.sessions
    )
    return _copy_as(Report, report, sessions=tuple(sessions))
