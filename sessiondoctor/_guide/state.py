"""What the bare command knows of one store, as its questions go on."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, field

from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.shared_causes import own_first
from sessiondoctor._results import Finding, Report, SessionResult
from sessiondoctor._run.advice import NextStep, Task, breaks_the_list, next_steps
from sessiondoctor._verbs.undo.history import RunSummary


def troubles_of(session: SessionResult) -> list[Finding]:
    """Its problems, and the notes that explain why it does not work."""
    return [finding for finding in session.findings if finding.severity == "problem" or finding.blame]


class Visited(Struct):
    store: Path
    invocation: Invocation  # of a scan of it
    sessions: list[SessionResult] = field(default_factory=list)  # that need help now
    steps: list[NextStep] = field(default_factory=list)  # for those
    at_first: list[SessionResult] = field(default_factory=list)  # that needed it before anything was changed
    reports: list[Report] = field(default_factory=list)  # of the verbs that may have written
    earlier_copies: dict[str, SessionResult] = field(default_factory=dict)  # by the id of the rescued session
    has_failed: bool = False

    def begin(self, found: Report, runs: Sequence[RunSummary]) -> None:
        rescued = {session for run in runs if run.command == "rescue" and run.standing for session in run.sessions}
        self.earlier_copies = {session.parent or "": session for session in found.sessions if session.id in rescued}
        self.take(found)
        self.at_first = self.sessions

    def take(self, scanned: Report) -> None:
        self.steps = next_steps(scanned)
        advised = {id(step.session) for step in self.steps}
        self.sessions = own_first(
            each for each in scanned.sessions if each.error or troubles_of(each) or id(each) in advised
        )

    def due(self, *tasks: Task) -> list[tuple[SessionResult, NextStep]]:
        """The steps that are worth a question: first for the user's own sessions, and for none that has a copy."""
        left = {id(session) for session in self.left if not session.error}
        steps = (step for step in self.steps if step.task in tasks and not step.is_optional)
        pairs = ((step.session, step) for step in steps if step.session and id(step.session) in left)
        return sorted(pairs, key=lambda pair: pair[0].subagent)

    @property
    def created(self) -> list[SessionResult]:
        return [session for report in self.reports for session in report.sessions if session.outcome == "created"]

    @property
    def copies(self) -> dict[str, SessionResult]:
        """In which a stuck session goes on, by its id."""
        rescues = (report for report in self.reports if report.command == "rescue")
        new = (session for report in rescues for session in report.sessions if session.outcome == "created")
        return self.earlier_copies | {session.parent or "": session for session in new}

    @property
    def left(self) -> list[SessionResult]:
        """Those that need help, and have no copy either. What breaks the list keeps its copy from working too."""
        copies = self.copies
        return [session for session in self.sessions if session.id not in copies or breaks_the_list([session])]

    @property
    def exit_code(self) -> int:
        if self.has_failed or any(session.error for session in self.sessions):
            return 2
        return int(any(session.problems for session in self.left))
