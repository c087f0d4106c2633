"""Which dsh uses a home. A wrong guess would migrate its logs beyond what that dsh reads, so a doubt is a question."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._formats.format import Format, written_by
from sessiondoctor._guide import questions
from sessiondoctor._language import tr
from sessiondoctor._report.page import Page, short_path
from sessiondoctor._store.dsh_programs import Program
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.layout import default_home


class UsersDsh(NamedTuple):
    program: Program | None
    target_format: Format  # should the program not answer


def _format_of(program: Program) -> Format | None:
    return written_by(program.version or "")


def _fits(program: Program, store: Path, newest: Format) -> bool:
    """Another home belongs to an app that may bring an older dsh. There only the logs prove an upgrade."""
    own = _format_of(program)
    if store != default_home():
        return own is newest
    return own is None or own.reads(newest)


def _oldest_first(program: Program) -> float:
    return own.number if (own := _format_of(program)) else float("inf")


def dsh_of(page: Page, store: Path, installed: Sequence[Program]) -> UsersDsh:
    newest, programs = Inventory(store).newest_format(), sorted(installed, key=_oldest_first)
    fitting = [program for program in programs if _fits(program, store, newest)]
    program = fitting[0] if fitting else None
    if programs and (len(programs) > 1 or not fitting):
        options = [f"dsh {each.version}  {short_path(str(each.path))}" for each in programs]
        options.append(tr("Another one, or I do not know"))
        default = programs.index(program) if program else len(programs)
        program = [*programs, None][questions.choice(page, tr("Which dsh do you open these with?"), options, default)]
    return UsersDsh(program, (program and _format_of(program)) or newest)
