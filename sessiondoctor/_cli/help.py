"""`--help` in the user's language. Commands are declared in English, and translated when they are looked up."""

import inspect
from collections.abc import Callable, Iterable
from copy import copy
from typing import TypeVar

import click

from sessiondoctor._cli import language
from sessiondoctor._language import tr
from sessiondoctor._own_command import own_command, respelled
from sessiondoctor._report.page import wrapped

_AnyCommand = TypeVar("_AnyCommand", bound=click.Command)
_VERBATIM = "\b"  # click's mark for a paragraph that is not wrapped
_WIDEST_TERM = 30


def _paragraphs(text: str | None) -> list[str]:
    return inspect.cleandoc(text).split("\n\n") if text else []


def _in_parts(text: str | None, change: Callable[[str], str]) -> str:
    """Change each paragraph, or each line of a verbatim one. What is indented there is a command."""
    changed = []
    for paragraph in _paragraphs(text):
        first, *lines = paragraph.split("\n")
        if first == _VERBATIM:
            changed.append(
                "\n".join([first, *(respelled(line) if line[:1] == " " else change(line) for line in lines)])
            )
        else:
            changed.append(change(" ".join(paragraph.split())))
    return "\n\n".join(changed)


class _Formatter(click.HelpFormatter):
    """click's own counts characters, but a Chinese one takes two cells."""

    def _write_lines(self, text: str, lead: str, margin: int) -> None:
        for nth, line in enumerate(wrapped(text, self.width - margin)):
            self.write(((lead if nth == 0 else "").ljust(margin) + line).rstrip() + "\n")

    def write_text(self, text: str) -> None:
        margin = " " * self.current_indent
        for nth, paragraph in enumerate(_paragraphs(text)):
            self.write("\n" if nth else "")
            if paragraph.startswith(_VERBATIM):
                self.write("".join(f"{margin}{line}\n" for line in paragraph.split("\n")[1:]))
            else:
                self._write_lines(paragraph, "", len(margin))

    def write_dl(self, rows: Iterable[tuple[str, str]], col_max: int = _WIDEST_TERM, col_spacing: int = 2) -> None:
        entries = [(" " * self.current_indent + term, text) for term, text in rows]
        margin = max((len(term) for term, _ in entries if len(term) <= col_max), default=0) + col_spacing
        for term, text in entries:
            if len(term) > col_max:
                self.write(term + "\n")
                term = ""
            self._write_lines(text, term, margin)


class _Context(click.Context):
    formatter_class = _Formatter

    @property
    def command_path(self) -> str:
        """For the usage line, and the hint after an error."""
        return super().command_path if self.parent else own_command()


def translate_command(command: _AnyCommand, change: Callable[[str], str] = tr) -> _AnyCommand:
    """A copy with the option `--lang`."""
    twin = copy(command)
    twin.context_class = _Context
    twin.help, twin.epilog = _in_parts(command.help, change), _in_parts(command.epilog, change)
    twin.short_help = change(" ".join(_paragraphs(command.help)[0].split()).partition(". ")[0].removesuffix(".") + ".")
    twin.params = [copy(parameter) for parameter in (*command.params, language.option)]
    for parameter in twin.params:
        if isinstance(parameter, click.Option) and parameter.help:
            parameter.help = change(parameter.help)
    return twin


def texts_of(command: click.Command) -> list[str]:
    """All that the catalogue needs for its help."""
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    translate_command(command, note)
    return found
