"""One home in the guided mode: what is known of its sessions, and the verbs that are run on it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from sessiondoctor._dsh.own_dsh import OwnDsh
from sessiondoctor._errors import InUse
from sessiondoctor._guide import questions, text
from sessiondoctor._language import tr
from sessiondoctor._report.change_text import with_outcome
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._report.progress_bar import progress_bar
from sessiondoctor._results import Report, SessionResult
from sessiondoctor._run.advice import NextStep, Task, breaks_the_list, next_steps
from sessiondoctor._run.options import Request, options_for
from sessiondoctor._run.writing import start_transaction
from sessiondoctor._store import records
from sessiondoctor._verbs import Done
from sessiondoctor._verbs.fix import FixRequest, fix
from sessiondoctor._verbs.move import MoveRequest, move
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


def _places_of(sessions: Iterable[SessionResult]) -> list[str]:
    return list(dict.fromkeys(map(place_of, sessions)))


def _in_use(report: Report) -> list[SessionResult]:
    return [session for session in report.sessions if session.outcome == "in-use"]


class Visit:
    def __init__(self, page: Page, home: Path, request: Request, start_dsh: Callable[[], OwnDsh | None]) -> None:
        """`start_dsh` is called only once dsh is needed, so that the first question need not wait for it."""
        self._page, self.home, self._request, self._start_dsh = page, home, request, start_dsh
        self.sessions: list[SessionResult] = []  # as they are now
        self.steps: list[NextStep] = []
        self.reports: list[Report] = []  # of the verbs that may have written
        self.has_failed = False
        self._rescued_ids: set[str] = set()
        scanned = self._scan(dsh=None)
        self.invocation = scanned.invocation._replace(paths=[short_path(str(home))])
        self._take(scanned.report)
        runs = records.runs(home)
        rescues = (change for run in runs for change in run.changes if change.command == "rescue" and change.stands())
        self._rescued_ids.update(change.session for change in rescues if change.session)

    def _scan(self, dsh: OwnDsh | None) -> Done:
        with progress_bar(tr("Scanning")) as progress:
            return scan(self._request.for_verb(ScanRequest, targets=[self.home], dsh=dsh, progress=progress))

    def _take(self, report: Report, places: Sequence[str] = ()) -> None:
        """The report is of these places, or of the whole home."""
        is_partial = places and not any(Path(place) == self.home for place in places)
        renewed = {*places, *_places_of(report.sessions)}
        kept = [each for each in self.sessions if is_partial and each.id and place_of(each) not in renewed]
        self.sessions = [*kept, *report.sessions]
        self.steps = next_steps(replace(report, command="scan", sessions=tuple(self.sessions)))

    def due(self, *tasks: Task) -> list[tuple[SessionResult, NextStep]]:
        """The steps that are worth a question."""
        steps = (step for step in self.steps if step.task in tasks and not step.is_optional)
        return [(step.session, step) for step in steps if step.session and not step.session.error]

    @property
    def copies(self) -> dict[str, SessionResult]:
        """The session in which a stuck one goes on, by the id of the stuck one."""
        return {each.parent: each for each in self.sessions if each.parent and each.id in self._rescued_ids}

    def ask_dsh(self) -> None:
        """It may refuse a session in which the rules find nothing."""
        if self.sessions and (dsh := self._start_dsh()):
            self._take(self._scan(dsh).report)

    def _is_free(self, held: Sequence[SessionResult]) -> bool:
        transaction = start_transaction("fix", options_for(replace(self._request, dry_run=True)))
        with suppress(InUse):
            transaction.refuse_a_running_dsh([self.home], [Path(each.file).parent for each in held if each.id])
            return True
        return False

    def _run(self, verb: Callable[[_Request], _Done], request: _Request) -> _Done:
        """Runs the verb again for as long as a running dsh is in its way."""
        has_waited = False
        while True:
            with progress_bar(tr("Repairing")) as progress:
                done = verb(replace(request, progress=progress))
            self.reports.append(done.report)
            held = _in_use(done.report)
            if isinstance(request, FixRequest):
                self._take(done.report, list(map(str, request.targets)))
                request = replace(request, targets=_places_of(held))
            if not held:
                return done
            text.write_sessions_in_use(self._page, held)
            if has_waited:  # what holds the session cannot be seen
                questions.wait_for_enter(self._page, tr("Press Enter to try again"))
            else:
                self._page.paragraph(tr("The doctor waits, and then goes on by itself."))
                questions.wait_until(partial(self._is_free, held))
            has_waited = True

    def fix(self, sessions: Sequence[SessionResult] = (), allow: Iterable[str] = ()) -> None:
        """Repairs these sessions, or the whole home."""
        targets = _places_of(sessions) or [str(self.home)]
        self._run(fix, self._request.for_verb(FixRequest, targets=targets, allow=allow, dsh=self._start_dsh()))

    def rescue(self, session: SessionResult) -> Rescue:
        done = self._run(
            rescue, self._request.for_verb(RescueRequest, session=place_of(session), dsh=self._start_dsh())
        )
        created = with_outcome(done.report, "created")
        self._rescued_ids.update(each.id for each in created if each.id)
        self.sessions += created
        return done.rescue

    def move(self, old: str, new: str) -> Report:
        done = self._run(move, self._request.for_verb(MoveRequest, home=self.home, old=old, new=new))
        self._take(self._scan(dsh=None).report)
        return done.report

    def recorded_runs(self) -> list[RunSummary]:
        return recorded_runs(options_for(replace(self._request, targets=[self.home]))) if self.sessions else []

    def try_undo(self, run: int) -> Report:
        return undo(self._request.for_verb(UndoRequest, targets=[self.home], run=run, dry_run=True)).report

    def undo(self, run: int) -> Report:
        return self._run(undo, self._request.for_verb(UndoRequest, targets=[self.home], run=run)).report

    @property
    def left(self) -> list[SessionResult]:
        """Those that need help, and have no copy either. What breaks the list keeps its copy from working too."""
        copies = self.copies
        troubled = (each for each in self.sessions if each.error or text.troubles_of(each))
        return [each for each in troubled if each.id not in copies or breaks_the_list([each])]

    @property
    def exit_code(self) -> int:
        if self.has_failed or any(session.error for session in self.sessions):
            return 2
        return int(any(session.problems for session in self.left))
