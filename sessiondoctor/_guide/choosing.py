"""Which dsh the guided mode works for in a home. It reads files and versions, and starts no dsh."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._dsh.choosing import chosen_program, installed_releases
from sessiondoctor._errors import DoctorError
from sessiondoctor._formats.format import Format, written_by
from sessiondoctor._guide import questions, text
from sessiondoctor._language import tr
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._run.options import Request
from sessiondoctor._store.dsh_programs import Program
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.target_dsh import TargetDsh, installed_dsh, sources_for


class ChosenDsh(NamedTuple):
    target: TargetDsh
    program: Program | None = None  # to be asked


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


def _choose_program(page: Page, installed: Sequence[Program], newest: Format, *, is_own_home: bool) -> Program | None:
    """A wrong guess would migrate logs beyond what the user's dsh reads, so a doubt becomes a question."""
    programs = sorted(installed, key=_oldest_first)
    fitting = [program for program in programs if _fits(program, newest, is_own_home=is_own_home)]
    if fitting and len(set(map(_oldest_first, programs))) == 1:
        return fitting[0]
    options = [f"dsh {each.version}  {short_path(str(each.path))}" for each in programs]
    options.append(tr("Another one, or I do not know"))
    default = programs.index(fitting[0]) if fitting else len(programs)
    return [*programs, None][
        questions.ask_for_a_choice(page, tr("Which dsh do you open these with?"), options, default)
    ]


def choose_dsh(page: Page, home: Path, request: Request) -> ChosenDsh:
    """Where no dsh is found, the one that wrote the newest log is taken to be the user's."""
    choice, variables, newest = request.home_choice, request.variables, Inventory(home).newest_format()
    by_files, program = installed_dsh([home], choice), None
    if variables.dsh:
        try:
            program = chosen_program(variables.dsh, choice.path, variables)
        except DoctorError as error:
            text.write_why_dsh_is_not_asked(page, error)
    elif installed := installed_releases(choice.path, variables):
        is_own_home = sources_for(home, choice) is None
        if by_files.is_known and not is_own_home:
            installed = [each for each in installed if each.version == by_files.version]
            program = installed[0] if installed else None
        elif (program := _choose_program(page, installed, newest, is_own_home=is_own_home)) is None:
            by_files = TargetDsh()
    target = TargetDsh.installed_as(program.version or "", by_pip=program.is_from_pip) if program else by_files
    if by_files.is_known and by_files.log_format is target.log_format and not by_files.upgrades_old_logs:
        target = target._replace(upgrades_old_logs=False)
    return ChosenDsh((target if target.is_known else TargetDsh(newest))._replace(told_by="option"), program)
