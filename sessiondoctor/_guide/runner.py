"""Runs the verbs on one store, and waits whenever a running dsh is in their way."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from sessiondoctor._guide import questions, text
from sessiondoctor._language import tr
from sessiondoctor._report.change_text import has_written
from sessiondoctor._report.page import Page
from sessiondoctor._report.progress_bar import progress_bar
from sessiondoctor._results import Command, Report, SessionResult
from sessiondoctor._run.options import Request, options_for
from sessiondoctor._verbs import Done
from sessiondoctor._verbs.fix import FixRequest, fix
from sessiondoctor._verbs.migrate import migrate
from sessiondoctor._verbs.rescue import RescueRequest, rescue
from sessiondoctor._verbs.rescue.text import Rescue
from sessiondoctor._verbs.scan import ScanRequest, scan
from sessiondoctor._verbs.undo import UndoRequest, undo
from sessiondoctor._verbs.undo.history import RunSummary, recorded_runs

_Request = TypeVar("_Request", bound=Request)
_Done = TypeVar("_Done", bound=Done)


def place_of(session: SessionResult) -> str:
    """What names it to a verb. A stray is cured only when its whole home is named."""
    return str(Path(session.file).parent) if session.id else session.home or session.file


def places_of(sessions: Iterable[SessionResult]) -> list[str]:
    return list(dict.fromkeys(map(place_of, sessions)))


def _in_use(report: Report) -> list[SessionResult]:
    return [session for session in report.sessions if session.outcome == "in-use"]


class Runner:
    def __init__(self, page: Page, request: Request, reports: list[Report]) -> None:
        """Each run that may have written is added to `reports` at once, so that they outlast an interruption."""
        self._page, self._request, self._reports = page, request, reports

    def scan(self, places: Sequence[str]) -> Done:
        with progress_bar(tr("Scanning")) as progress:
            return scan(self._request.for_verb(ScanRequest, targets=places, progress=progress))

    def _wait_for_dsh(self, verb: Callable[[_Request], Done], request: _Request) -> None:
        """A dry run finds the locks. It need not ask dsh for that."""
        trial = replace(request, dry_run=True, dsh=None)
        if held := _in_use(verb(trial).report):
            text.write_sessions_in_use(self._page, held)
            self._page.paragraph(tr("The doctor waits, and then goes on by itself."))
            questions.wait_until(lambda: not _in_use(verb(trial).report))

    def _run(self, verb: Callable[[_Request], _Done], request: _Request) -> _Done:
        """It waits beforehand, so that all is one run to undo. But dsh may also open a session at the last moment."""
        self._wait_for_dsh(verb, request)
        while True:
            with progress_bar(tr("Repairing")) as progress:
                done = verb(replace(request, progress=progress))
            held = _in_use(done.report)
            if has_written(done.report) or not held:
                self._reports.append(done.report)
            if not held:
                return done
            text.write_sessions_in_use(self._page, held)
            questions.wait_for_enter(self._page, tr("Press Enter to try again"))

    def _curing(
        self, command: Command, sessions: Sequence[SessionResult], allow: Sequence[str]
    ) -> tuple[Callable[[Any], Done], Request]:
        request = self._request.for_verb(
            FixRequest if command == "fix" else Request, targets=places_of(sessions), allow=allow
        )
        return fix if command == "fix" else migrate, request

    def cure(self, command: Command, sessions: Sequence[SessionResult], allow: Sequence[str] = ()) -> Report:
        return self._run(*self._curing(command, sessions, allow)).report

    def try_cure(self, command: Command, sessions: Sequence[SessionResult], allow: Sequence[str]) -> Report:
        """What `cure` would do, once nothing is in its way."""
        verb, request = self._curing(command, sessions, allow)
        self._wait_for_dsh(verb, request)
        return verb(replace(request, dry_run=True)).report

    def rescue(self, session: SessionResult) -> Rescue:
        return self._run(rescue, self._request.for_verb(RescueRequest, session=place_of(session))).rescue

    def recorded_runs(self, store: Path) -> list[RunSummary]:
        return recorded_runs(options_for(replace(self._request, targets=[store])))

    def try_undo(self, store: Path, run: int) -> Report:
        return undo(self._request.for_verb(UndoRequest, targets=[store], run=run, dry_run=True)).report

    def undo(self, store: Path, run: int) -> Report:
        return self._run(undo, self._request.for_verb(UndoRequest, targets=[store], run=run)).report
