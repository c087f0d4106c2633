"""The questions about one store, in their order: repairs that lose nothing, those that do, copies, and undo."""

from collections.abc import Sequence

from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import MIGRATION_TARGETS
from sessiondoctor._guide import text
from sessiondoctor._guide.questions import ask_yes_or_no
from sessiondoctor._guide.runner import Runner, places_of
from sessiondoctor._guide.state import Visited
from sessiondoctor._language import tr
from sessiondoctor._report.page import Page
from sessiondoctor._results import Command, SessionResult
from sessiondoctor._run.advice import NextStep, Task, breaks_the_list
from sessiondoctor._verbs.undo.history import RunSummary
from sessiondoctor._words import plural


class Visit:
    def __init__(self, page: Page, runner: Runner, visited: Visited) -> None:
        self._page, self._runner, self._visited = page, runner, visited
        self._store = visited.store

    def _sessions_for(self, *tasks: Task) -> list[SessionResult]:
        return [session for session, _ in self._visited.due(*tasks)]

    def _look_again(self) -> None:
        """Only at what was wrong or is new, since asking dsh takes time. A cure of the list may have moved folders."""
        known = self._visited.sessions
        is_wider = breaks_the_list(known) or any(session.id is None for session in known)
        places = [str(self._store)] if is_wider else places_of([*known, *self._visited.created])
        self._visited.take(self._runner.scan(places).report)

    def _to_migrate(self) -> list[SessionResult]:
        """Only to the format of this store's dsh."""
        own = self._visited.invocation.target_format
        due = self._visited.due(Task.MIGRATE) if own in MIGRATION_TARGETS else []
        return [session for session, step in due if step.target_format in (None, own)]

    def _repair_without_loss(self) -> None:
        if fixable := self._sessions_for(Task.FIX):
            self._runner.cure("fix", fixable)
            self._look_again()
        self._migrate()

    def _migrate(self) -> None:
        if old := self._to_migrate():
            self._runner.cure("migrate", old)
            self._look_again()

    def _offer_repairs_without_loss(self) -> bool:
        """False if the user wants none."""
        if not (number := len(places_of([*self._sessions_for(Task.FIX), *self._to_migrate()]))):
            return True
        if not ask_yes_or_no(self._page, text.offer_without_loss(number, len(self._visited.left)), by_default=True):
            return False
        self._repair_without_loss()
        return True

    def _offer_cure(self, step: NextStep, sessions: Sequence[SessionResult]) -> None:
        """The cost comes from a dry run, so that it is all that the consent would reach."""
        command, allow = step.command, step.allow
        losing = text.costs_in(self._runner.try_cure(command, sessions, allow))
        if not losing:
            return
        text.write_costs(self._page, losing)
        if ask_yes_or_no(self._page, tr("Repair at that cost? The originals are kept."), by_default=False):
            self._runner.cure(command, sessions, allow)
            self._look_again()
            self._migrate()

    def _offer_lossy_cures(self) -> None:
        """One cure may bring the need for another to light."""
        asked: set[tuple[str, Command, tuple[str, ...]]] = set()
        while due := [
            (session, step)
            for session, step in self._visited.due(Task.ALLOW)
            if (session.file, step.command, step.allow) not in asked
        ]:
            first = due[0][1]
            sessions = [session for session, step in due if step._replace(session=first.session) == first]
            asked.update((session.file, first.command, first.allow) for session in sessions)
            self._offer_cure(first, sessions)

    def _offer_copies(self) -> None:
        due = self._sessions_for(Task.RESCUE, Task.RESCUE_INSTEAD)
        stuck = [each for each in due if each.id and each.id not in self._visited.copies]
        if not stuck:
            return
        text.write_about_copies(self._page, stuck)
        question = tr("Make {sessions} to go on in?", sessions=plural(len(stuck), "new session"))
        if not ask_yes_or_no(self._page, question, by_default=True):
            return
        for session in stuck:
            try:
                text.write_rescued(self._page, self._runner.rescue(session))
            except DoctorError as error:
                text.write_failure(self._page, error, session)
        self._look_again()
        self._migrate()

    def _offer_undo(self, runs: Sequence[RunSummary]) -> None:
        """Run after run. One whose sessions have gone on since is not offered, as that would need --force."""
        for run in reversed([run for run in runs if run.standing]):
            foreseen = self._runner.try_undo(self._store, run.run)
            if not foreseen.sessions or foreseen.exit_code in (1, 2):
                return
            text.write_last_run(self._page, run, foreseen)
            if not ask_yes_or_no(self._page, tr("Undo that?"), by_default=False):
                return
            if self._runner.undo(self._store, run.run).exit_code:
                return

    def run(self) -> None:
        done = self._runner.scan([str(self._store)])
        found, self._visited.invocation = done.report, done.invocation._replace(paths=self._visited.invocation.paths)
        runs = self._runner.recorded_runs(self._store) if found.sessions else []
        self._visited.begin(found, runs)
        text.write_what_is_wrong(self._page, found, self._visited)
        if self._offer_repairs_without_loss():
            self._offer_lossy_cures()
            self._offer_copies()
        if not self._visited.reports:
            self._offer_undo(runs)
