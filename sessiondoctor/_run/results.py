"""Turns what a command found and did into its report and its exit code."""

import sys
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from sessiondoctor._paths import plain
from sessiondoctor._results import AskedDsh, FileChange, Finding, Report, SessionOutcome, SessionResult, failed
from sessiondoctor._run.options import Options
from sessiondoctor._store.listing import Store
from sessiondoctor._store.zipped_homes import Unpacked


class FileResult(Struct, frozen=True):
    """The result for what is no session: a stray, a list of dsh's, a folder that cannot be read, a run's record."""

    path: Path
    home: Path | None = None
    unpacked: Unpacked | None = None
    outcome: SessionOutcome = "unchanged"
    findings: tuple[Finding, ...] = ()
    cured: tuple[Finding, ...] = ()
    changes: tuple[FileChange, ...] = ()
    error: Exception | None = None

    @classmethod
    def in_store(cls, store: Store, path: Path) -> "FileResult":
        return cls(path, store.home, store.unpacked)

    def followed_by(self, later: "FileResult") -> "FileResult":
        cured, changes = self.cured + later.cured, self.changes + later.changes
        return replace(later, cured=cured, changes=changes, error=self.error or later.error)


class SharedReceipts(Struct, frozen=True):
    """For the files that all sessions of a run share."""

    home: Path
    changes: tuple[FileChange, ...]


Result = SessionResult | FileResult | SharedReceipts


def result_at(path: Path, home: Path | None, unpacked: Unpacked | None) -> SessionResult:
    """A result that says only where it is. What came out of a ZIP file is named as the user has it."""
    if unpacked:
        return SessionResult(file=str(unpacked.zip_file), entry=unpacked.entry_of(path))
    return SessionResult(file=str(path), home=str(home) if home else None)


def _as_session_result(result: FileResult) -> SessionResult:
    """A report has one kind of result. That of a file has no id."""
    flat = replace(
        result_at(result.path, result.home, result.unpacked),
        outcome="repaired" if result.cured else result.outcome,
        findings=result.findings,
        cured=result.cured,
        changes=result.changes,
    )
    return failed(flat, result.error) if result.error else flat


def after_its_folder(folder: FileResult, session: SessionResult) -> SessionResult:
    """A session's result, with what was done to its folder before."""
    first = _as_session_result(folder)
    outcome = session.outcome if session.outcome != "unchanged" and not first.error else first.outcome
    cured, changes = first.cured + session.cured, first.changes + session.changes
    return replace(session, outcome=outcome, cured=cured, changes=changes, error=first.error or session.error)


def session_results(results: Iterable[Result]) -> list[SessionResult]:
    """Turns each into a `SessionResult`. Shared receipts go with the result before them."""
    flat: list[SessionResult] = []
    for result in results:
        if isinstance(result, SessionResult):
            flat.append(result)
        elif isinstance(result, FileResult):
            flat.append(_as_session_result(result))
        elif result.changes:
            last = flat.pop() if flat else result_at(result.home / "storages", result.home, None)
            flat.append(replace(last, changes=last.changes + result.changes))
    return flat


def exit_code(sessions: Iterable[SessionResult], fail_on: str = "problem") -> int:
    code = 0
    for session in sessions:
        if session.outcome == "failed":
            return 2
        fails = {"note": session.findings, "problem": session.problems, "stuck": session.health == "stuck", "never": ()}
        if session.outcome == "in-use":
            code = 3
        elif fails[fail_on]:
            code = max(code, 1)
    return code


def _with_plain_paths(result: SessionResult) -> SessionResult:
    changes = tuple(
        replace(
            change,
            path=plain(change.path),
            moved_to=change.moved_to and plain(change.moved_to),
            backup=change.backup and plain(change.backup),
        )
        for change in result.changes
    )
    return replace(result, file=plain(result.file), home=result.home and plain(result.home), changes=changes)


def make_report(command: str, results: Iterable[Result], options: Options, *, fail_on: str = "problem") -> Report:
    flat, dsh = session_results(results), options.dsh
    sessions = tuple(map(_with_plain_paths, flat) if sys.platform == "win32" else flat)
    return Report(
        command=command,
        sessions=sessions,
        exit_code=exit_code(sessions, fail_on),
        dry_run=options.dry_run,
        fail_on=fail_on,
        target=options.target_format.number,
        knows_dsh=options.target.is_known,
        asked=AskedDsh(plain(dsh.path), dsh.version, dsh.format_number, dsh.missing_views) if dsh else None,
    )
