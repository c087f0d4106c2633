"""What the public functions return: plain, frozen data."""

from dataclasses import dataclass, field
from typing import Literal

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
    command: Command | None = None  # the one that cures it
    allow: tuple[str, ...] = ()  # the rules that the command must be given with --allow
    caused_by: str | None = None  # the rule whose cure left this to be tidied
    withdrawn: str | None = None  # why its cure does not work on this log
    blame: Blame | None = None  # whose fault it is that turns failed; None if it is not about failed turns
    _may_have_run: tuple[str, ...] = field(default=(), repr=False, compare=False)  # tool calls, for the text report
    _is_minor: bool = field(default=False, repr=False, compare=False)
    _is_cured_by_move: bool = field(default=False, repr=False, compare=False)
    _means_missing_rows: bool = field(default=False, repr=False, compare=False)
    _plugin: str | None = field(default=None, repr=False, compare=False)  # that wrote the row
    _names_its_turns: bool = field(default=False, repr=False, compare=False)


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
    _provider: str | None = field(default=None, repr=False, compare=False)  # of its last request
    _can_rewind: bool = field(default=False, repr=False, compare=False)
    _is_disk_full: bool = field(default=False, repr=False, compare=False)
    _cancelled_prompts: tuple[str, ...] = field(default=(), repr=False, compare=False)
    _diff: tuple[str, ...] = field(default=(), repr=False, compare=False)
    _matching_line: str | None = field(default=None, repr=False, compare=False)

    @property
    def problems(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "problem")

    @property
    def health(self) -> Health:
        if any(set(problem.breaks) & {"list", "open", "send"} for problem in self.problems):
            return "stuck"
        if self.problems:
            return "at-risk"
        return "unknown" if self.error else "healthy"


@dataclass(frozen=True, kw_only=True)
class Report:
    command: str
    sessions: tuple[SessionResult, ...]
    exit_code: int
    dry_run: bool = False
