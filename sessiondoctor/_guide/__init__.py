"""Visits each store on the machine, and says at the end what to do in dsh."""

import sys
from contextlib import ExitStack
from pathlib import Path

from sessiondoctor._dsh.choosing import installed_releases
from sessiondoctor._errors import EXTERNAL, DoctorError, as_doctor_error
from sessiondoctor._guide import ending as guide_ending
from sessiondoctor._guide import text as guide_text
from sessiondoctor._guide.state import Visited
from sessiondoctor._guide.steps import Steps
from sessiondoctor._guide.visit import Visit
from sessiondoctor._guide.which_dsh import dsh_of
from sessiondoctor._language import tr
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._run.options import Options, dsh_named_by_variable, with_own_dsh
from sessiondoctor._store import files
from sessiondoctor._store.dsh_programs import Program
from sessiondoctor._store.installations import all_homes
from sessiondoctor._store.layout import default_home, named_home

_INTERRUPTED = 130


def _options_for(page: Page, store: Path, installed: list[Program], running: ExitStack) -> Options:
    """With the store's dsh, if it answers."""
    named = dsh_named_by_variable()
    program, target_format = dsh_of(page, store, [] if named else installed)
    options = Options(target_format=target_format, jobs=None, empty_ok=True)
    try:
        options = running.enter_context(with_own_dsh(named or (program and program.path), options))
    except DoctorError as error:
        page.paragraph(
            tr("dsh could not be asked, so the doctor goes by its own rules: {why}", why=error), style="warn"
        )
    if options.dsh:
        page.paragraph(tr("Checking them with your dsh {version}...", version=options.dsh.version), style="faint")
    return options


def _visit(page: Page, visited: Visited, installed: list[Program]) -> None:
    page.line()
    page.paragraph(tr("Sessions in {path}", path=short_path(str(visited.store))), style="heading")
    try:
        with ExitStack() as running:
            options = _options_for(page, visited.store, installed, running)
            visited.target_format, visited.dsh = options.target_format, options.dsh_as_named
            Visit(page, Steps(page, options, visited.reports), visited).run()
    except EXTERNAL as error:  # the other stores still get their turn
        visited.has_failed = True
        guide_text.failure(page, as_doctor_error(error))


def _stores() -> list[Path]:
    """The usual home counts even if it seems to have no log, since that may be what is wrong with it."""
    usual = [default_home()] if files.is_folder(default_home()) else []
    return usual if named_home() else list(dict.fromkeys([*usual, *all_homes()]))


def tour() -> int:
    """Returns the exit code."""
    page, visits = Page(sys.stdout), list[Visited]()
    page.paragraph(
        tr("The doctor looks for dsh sessions that are stuck. It asks before it changes anything. Ctrl-C stops it.")
    )
    if not (stores := _stores()):
        guide_text.no_home(page, default_home())
        return 2
    try:
        installed = installed_releases(default_home())
        for store in stores:
            visits.append(Visited(store))
            _visit(page, visits[-1], installed)
    except (EOFError, KeyboardInterrupt):
        guide_ending.stopped(page, visits)
        return _INTERRUPTED
    guide_ending.write(page, visits)
    return max(visited.exit_code for visited in visits)
