"""Runs the verbs on one store, and waits whenever a running dsh is in their way."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec import structs
from msgspec.structs import replace

from sessiondoctor._formats.format import MIGRATION_TARGETS
from sessiondoctor._guide import questions
from sessiondoctor._guide import text as guide_text
from sessiondoctor._language import tr
from sessiondoctor._repair.state import Wishes
from sessiondoctor._report.change_text import has_written
from sessiondoctor._report.page import Page
from sessiondoctor._report.progress_bar import progress_bar
from sessiondoctor._results import Command, Report, SessionResult
from sessiondoctor._run.options import Options, Progress
from sessiondoctor._verbs import fix, migrate, rescue, scan, undo

_Verb = Callable[[Options, Progress | None], Report]


def place_of(session: SessionResult) -> str:
    """What names it to a verb. A stray is cured only when its whole home is named."""
    return str(Path(session.file).parent) if session.id else session.home or session.file


def places_of(sessions: Iterable[SessionResult]) -> list[str]:
    return list(dict.fromkeys(map(place_of, sessions)))


def _in_use(report: Report) -> list[SessionResult]:
    return [session for session in report.sessions if session.outcome == "in-use"]


class Steps:
    def __init__(self, page: Page, options: Options, reports: list[Report]) -> None:
        """Each run that may have written is added to `reports` at once, so that they outlast an interruption."""
        self._page, self._options, self._reports = page, options, reports

    def scanned(self, places: Sequence[str]) -> Report:
        with progress_bar(tr("Scanning")) as progress:
            return scan.scan(places, self._options, progress)

    def _rehearsed(self, verb: _Verb) -> Report:
        """It only looks for locks, so dsh need not be asked."""
        return verb(structs.replace(self._options, dry_run=True, dsh=None), None)

    def _wait_for_dsh(self, verb: _Verb) -> None:
        if held := _in_use(self._rehearsed(verb)):
            guide_text.waiting(self._page, held)
            self._page.paragraph(tr("The doctor waits, and then goes on by itself."))
            questions.wait_until(lambda: not _in_use(self._rehearsed(verb)))

    def _attempt(self, verb: _Verb) -> Report:
        with progress_bar(tr("Repairing")) as progress:
            report = verb(self._options, progress)
        if has_written(report) or not _in_use(report):
            self._reports.append(report)
        return report

    def _run(self, verb: _Verb) -> Report:
        """It waits beforehand, so that all is one run to undo. But dsh may also open a session at the last moment."""
        self._wait_for_dsh(verb)
        while held := _in_use(report := self._attempt(verb)):
            guide_text.waiting(self._page, held)
            questions.wait_for_enter(self._page, tr("Press Enter to try again"))
        return report

    def _curing(self, command: Command, places: Sequence[str], allow: Iterable[str] = ()) -> _Verb:
        def verb(options: Options, progress: Progress | None) -> Report:
            options = structs.replace(options, allow=frozenset(allow))
            if command == "migrate":
                return migrate.migrate(places, options, progress)
            return fix.fix(places, options, progress)

        return verb

    def cure(self, command: Command, sessions: Sequence[SessionResult], allow: Iterable[str] = ()) -> Report:
        return self._run(self._curing(command, places_of(sessions), allow))

    def foreseen(self, command: Command, sessions: Sequence[SessionResult], allow: Iterable[str]) -> Report:
        """What `cure` would do, once nothing is in its way."""
        verb = self._curing(command, places_of(sessions), allow)
        self._wait_for_dsh(verb)
        return verb(structs.replace(self._options, dry_run=True), None)

    def rescue(self, session: SessionResult) -> rescue.Rescue:
        attempts = []

        def verb(options: Options, progress: Progress | None) -> Report:
            attempts.append(
                rescue.rescue(place_of(session), None, Wishes(), replace(options, progress=progress).with_bit_search())
            )
            return attempts[-1].report

        self._run(verb)
        return attempts[-1]

    def undo(self, store: Path, run: int) -> Report:
        return self._run(lambda options, _: undo.undo([store], run, force=False, dry_run=options.dry_run))

    @property
    def can_migrate(self) -> bool:
        return self._options.target_format in MIGRATION_TARGETS
