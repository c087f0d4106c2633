"""The guided mode, which `doctor` alone starts. It checks every home, asks what to repair, and writes one run."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._dsh.own_dsh import OwnDsh, start_dsh
from sessiondoctor._errors import EXTERNAL, INTERRUPTED, DoctorError, as_doctor_error
from sessiondoctor._guide import ending, offers, text
from sessiondoctor._guide.choosing import choose_dsh
from sessiondoctor._guide.visit import Visit
from sessiondoctor._language import tr
from sessiondoctor._report.page import Page
from sessiondoctor._run.options import Request
from sessiondoctor._store import files
from sessiondoctor._store.dsh_programs import Program
from sessiondoctor._store.homes import HomeChoice
from sessiondoctor._store.installations import all_homes
from sessiondoctor._store.journal import Journals


def _homes(choice: HomeChoice) -> list[Path]:
    """The usual home counts even if it seems to have no log, since that may be what is wrong with it."""
    own = [choice.path] if files.is_folder(choice.path) else []
    return own if choice.named else list(dict.fromkeys([*own, *all_homes(choice)]))


def _start(page: Page, request: Request, running: ExitStack, program: Program | None) -> OwnDsh | None:
    if program is None:
        return None
    try:
        return running.enter_context(start_dsh(str(program.path), request.home_choice.path, request.variables))
    except DoctorError as error:
        text.write_why_dsh_is_not_asked(page, error)
        return None


def _visit(page: Page, home: Path, request: Request, start: Callable[[Program | None], OwnDsh | None]) -> Visit:
    """The list comes from the rules. Only if they find nothing to repair is dsh asked before the first question."""
    target, program = choose_dsh(page, home, request)
    request = replace(request, target=target, variables=request.variables._replace(dsh=None))
    visit = Visit(page, home, request, partial(start, program))
    if not offers.curable_without_loss(visit):
        visit.ask_dsh()
    text.write_checked(page, home, visit.sessions, target)
    text.write_curable(page, offers.curable_without_loss(visit))
    return visit


def _ask_and_repair(page: Page, visits: list[Visit]) -> None:
    if offers.offer_repairs_without_loss(page, visits):
        offers.offer_repairs_at_a_cost(page, visits)
        offers.offer_moves(page, visits)
    if not any(visit.reports for visit in visits):
        for visit in visits:
            offers.offer_undo(page, visit)


def guide(request: Request) -> int:
    """Returns the exit code."""
    page, visits, code = Page(sys.stdout), list[Visit](), 0
    page.paragraph(tr("Looking for stuck dsh sessions. Nothing is changed until you agree."))
    if not (homes := _homes(request.home_choice)):
        text.write_no_home(page, request.home_choice.path)
        return 2
    journals: Journals = {}
    request = replace(request, empty_ok=True, allows_guesses=True, dsh_overrules_target=True, journals=journals)
    try:
        with ExitStack() as running:
            start = cache(partial(_start, page, request, running))
            for home in homes:
                try:
                    visits.append(_visit(page, home, request, start))
                except EXTERNAL as error:  # the other homes still get their turn
                    text.write_failure(page, as_doctor_error(error))
                    code = 2
            _ask_and_repair(page, visits)
    except (EOFError, KeyboardInterrupt):
        ending.write_after_a_stop(page, visits, journals)
        return INTERRUPTED
    if visits:
        ending.write(page, visits, journals)
    return max([code, *(visit.exit_code for visit in visits)])
