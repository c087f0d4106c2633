"""The guided mode, which `doctor` alone starts. It visits each home, and says at the end what to do in dsh."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from sessiondoctor._dsh.choosing import installed_releases
from sessiondoctor._dsh.own_dsh import start_dsh
from sessiondoctor._errors import EXTERNAL, DoctorError, as_doctor_error
from sessiondoctor._formats.format import Format, written_by
from sessiondoctor._guide import ending, questions, text
from sessiondoctor._guide.runner import Runner
from sessiondoctor._guide.state import Visited
from sessiondoctor._guide.visit import Visit
from sessiondoctor._language import tr
from sessiondoctor._report.invocation import Invocation
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._run.options import Request
from sessiondoctor._store import files
from sessiondoctor._store.dsh_programs import Program
from sessiondoctor._store.homes import HomeChoice
from sessiondoctor._store.installations import all_homes
from sessiondoctor._store.inventory import Inventory

_INTERRUPTED = 130


def _format_of(program: Program) -> Format | None:
    return written_by(program.version or "")


def _fits(program: Program, newest: Format, *, is_own_home: bool) -> bool:
    """Another home belongs to an app that may bring an older dsh. There only the logs prove an upgrade."""
    own = _format_of(program)
    if not is_own_home:
        return own is newest
    return own is None or own.reads(newest)


def _oldest_first(program: Program) -> float:
    return own.number if (own := _format_of(program)) else float("inf")


def _choose_dsh(
    page: Page, store: Path, installed: Sequence[Program], *, is_own_home: bool
) -> tuple[Program | None, Format]:
    """Also returns the format to go by, should that dsh not answer.

    A wrong guess would migrate logs beyond what the user's dsh reads, so a doubt becomes a question.
    """
    newest, programs = Inventory(store).newest_format(), sorted(installed, key=_oldest_first)
    fitting = [program for program in programs if _fits(program, newest, is_own_home=is_own_home)]
    program = fitting[0] if fitting else None
    if programs and (len(programs) > 1 or not fitting):
        options = [f"dsh {each.version}  {short_path(str(each.path))}" for each in programs]
        options.append(tr("Another one, or I do not know"))
        default = programs.index(program) if program else len(programs)
        program = [*programs, None][
            questions.ask_for_a_choice(page, tr("Which dsh do you open these with?"), options, default)
        ]
    return program, (program and _format_of(program)) or newest


def _request_for(page: Page, store: Path, installed: list[Program], request: Request, running: ExitStack) -> Request:
    """Starts the store's dsh, which then serves every verb of the visit."""
    variables, home = request.variables, request.home_choice.path
    program, target_format = _choose_dsh(page, store, [] if variables.dsh else installed, is_own_home=store == home)
    request = replace(request, target=target_format.number, empty_ok=True, variables=variables._replace(dsh=None))
    if not (named := variables.dsh or (program and str(program.path))):
        return request
    try:
        dsh = running.enter_context(start_dsh(named, home, variables))
    except DoctorError as error:
        page.paragraph(
            tr("dsh could not be asked, so the doctor goes by its own rules: {why}", why=error), style="warn"
        )
        return request
    page.paragraph(tr("Checking them with your dsh {version}...", version=dsh.version), style="faint")
    return replace(request, dsh=dsh, target=dsh.target_format.number)


def _visit(page: Page, visited: Visited, installed: list[Program], request: Request) -> None:
    page.line()
    page.paragraph(tr("Sessions in {path}", path=short_path(str(visited.store))), style="heading")
    try:
        with ExitStack() as running:
            request = _request_for(page, visited.store, installed, request, running)
            Visit(page, Runner(page, request, visited.reports), visited).run()
    except EXTERNAL as error:  # the other stores still get their turn
        visited.has_failed = True
        text.write_failure(page, as_doctor_error(error))


def _stores(choice: HomeChoice) -> list[Path]:
    """The usual home counts even if it seems to have no log, since that may be what is wrong with it."""
    own = [choice.path] if files.is_folder(choice.path) else []
    return own if choice.named else list(dict.fromkeys([*own, *all_homes(choice)]))


def guide(request: Request) -> int:
    """Returns the exit code."""
    page, visits, choice = Page(sys.stdout), list[Visited](), request.home_choice
    page.paragraph(
        tr("The doctor looks for dsh sessions that are stuck. It asks before it changes anything. Ctrl-C stops it.")
    )
    if not (stores := _stores(choice)):
        text.write_no_home(page, choice.path)
        return 2
    try:
        installed = installed_releases(choice.path, request.variables)
        for store in stores:
            visits.append(Visited(store, Invocation(choice, [short_path(str(store))])))
            _visit(page, visits[-1], installed, request)
    except (EOFError, KeyboardInterrupt):
        ending.write_after_a_stop(page, visits)
        return _INTERRUPTED
    ending.write(page, visits)
    return max(visited.exit_code for visited in visits)
