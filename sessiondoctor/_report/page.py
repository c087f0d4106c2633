"""Writes lines to a terminal or a pipe. Whatever comes from a log stays inert text."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, TextIO

from sessiondoctor._paths import plain

Style = Literal["plain", "heading", "bad", "warn", "good", "faint"]
_ANSI = {"heading": "1", "bad": "1;31", "warn": "1;33", "good": "1;32", "faint": "2"}
# These wide ranges are slow to compile, so that is left until some text needs them.
# Controls, half surrogates, line separators, the marks that reorder text, and what XML cannot hold.
_ACTIVE = "[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]"
# With the spaces before it. A quoted command counts as one word, so that it can be copied.
_COMMAND = "(?:`(?:[^` ][^`]{0,300}doctor[^` ]*|doctor|dsh) [^`]{1,40}`)?"
_ASCII_WORD = f" *{_COMMAND}[^ ]*"
# Chinese has no spaces, and may break anywhere but on the inner side of its punctuation.
_WORD = f" *[（“]*(?:[\u4e00-\u9fff]|{_COMMAND}[^ （“\u4e00-\u9fff]*)[，。；：、？！）”]*"
_ASCII_AND_CHINESE = "[ -~\u3000-\u3029\u4e00-\u9fff\uff01-\uff60]*"
_UUID = re.compile(r"(?:session-)?([0-9a-f]{8})(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def inert(text: str, keep: str = "") -> str:
    if not text.isprintable():
        text = re.sub(_ACTIVE, lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)
    return text.replace("##[", "##\\[")  # CI runners obey this anywhere in a line


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    if re.fullmatch(_ASCII_AND_CHINESE, text):
        return 2 * len(text) - len(text.encode("ascii", "ignore"))
    from rich.cells import cell_len

    return cell_len(text)


def _cut(text: str, cells: int) -> str:
    kept = text[: max(cells, 0)]
    while kept and (excess := width(kept) - cells) > 0:
        kept = kept[: -max(excess // 2, 1)]  # no character takes more than two cells
    return kept


def wrapped(text: str, cells: int) -> Iterator[str]:
    line = ""
    for word in filter(None, re.findall(_ASCII_WORD if text.isascii() else _WORD, text)):
        if line and width(line) + width(word) > cells:
            yield line
            line = word.lstrip(" ")
        else:
            line += word
    yield line


def home_relative(path: str) -> str:
    home = str(Path.home()) + os.sep
    return "~" + os.sep + path[len(home) :] if path.startswith(home) and len(home) > 2 else path


def short_path(path: str) -> str:
    path, here = plain(path), os.getcwd() + os.sep
    is_below = path.startswith(here) and len(here) > 2 and Path.cwd() != Path.home()
    return path[len(here) :] if is_below else home_relative(path)


def quoted(word: str) -> str:
    """One argument of a command that is safe to paste."""
    if os.name == "nt":
        return word if re.fullmatch(r"[\w.:\\/~-]+", word) else '"' + word.replace('"', "") + '"'
    if word.startswith("~/"):
        return "~/" + shlex.quote(word[2:])
    return shlex.quote("./" + word if word.startswith("-") and word != "-" else word)


def short_id(session_id: str) -> str:
    match = _UUID.fullmatch(session_id)
    return match[1] if match else session_id


def _terminal_width() -> int:
    import shutil

    return max(shutil.get_terminal_size().columns, 40)


class Page:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._terminal = stream.isatty()
        self._colour = self._terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        knows_its_width = self._terminal or "COLUMNS" in os.environ
        self.columns = _terminal_width() if knows_its_width else 200

    def encodable(self, text: str) -> str:
        encoding = self._stream.encoding or "utf-8"
        return text.encode(encoding, "backslashreplace").decode(encoding)

    def printable(self, text: str) -> str:
        """What the console cannot show is escaped before anything is measured."""
        text = inert(text)
        return text if self._stream.encoding == "utf-8" else self.encodable(text)

    def clipped(self, text: str, cells: int, *, keep_end: bool = False) -> str:
        text = self.printable(text[-4 * cells :] if keep_end else text[: 4 * cells])
        if width(text) <= cells:
            return text
        return "..." + _cut(text[::-1], cells - 3)[::-1] if keep_end else _cut(text, cells - 3) + "..."

    def _styled(self, text: str, style: Style) -> str:
        return f"\x1b[{_ANSI[style]}m{text}\x1b[0m" if self._colour and text and style != "plain" else text

    def line(self, *parts: str | tuple[str, Style]) -> None:
        """Never wrapped, so that a command stays whole."""
        styled = [(part, "plain") if isinstance(part, str) else part for part in parts]
        text = "".join(self._styled(self.printable(text), style) for text, style in styled)  # type: ignore[arg-type]
        if text.lstrip().startswith("::"):  # a workflow command, if this is a CI log
            text = text.replace("::", "\\::", 1)
        if self._terminal or self._stream is not sys.stdout:
            import click  # which the API does without

            click.echo(text, self._stream, color=self._colour)
        else:
            self._stream.write(text + "\n")  # click would flush each line

    def fitted(self, text: str, cells: int) -> Iterable[str]:
        """Its lines on a terminal. A pipe gets it in one, for `grep`."""
        return wrapped(self.printable(text), cells) if self._terminal else [text]

    def paragraph(self, text: str, indent: int = 0, style: Style = "plain", tag: str = "") -> None:
        """`tag` stands at the right of the first line."""
        text, room = self.printable(text), min(self.columns, 100) - indent - 1
        column = min(room - 25, 68 - indent) if tag else room
        for nth, line in enumerate(self.fitted(text, column)):
            gap = " " * max(column - width(line), 0) + "  " if tag and nth == 0 else ""
            self.line(" " * indent, (line, style), gap, (tag if nth == 0 else "", "faint"))

    def table(self, rows: Sequence[Sequence[tuple[str, Style]]], right: Sequence[int] = ()) -> None:
        cells = [[(self.printable(text), style) for text, style in row] for row in rows]
        widths = [max(width(row[column][0]) for row in cells) for column in range(len(cells[0]))]
        for row in cells:
            parts: list[str | tuple[str, Style]] = []
            for column, cell in enumerate(row):
                padding = " " * (widths[column] - width(cell[0]))
                parts += [padding, cell, "  "] if column in right else [cell, padding, "  "]
            self.line(*parts[: -1 if len(row) - 1 in right else -2])
