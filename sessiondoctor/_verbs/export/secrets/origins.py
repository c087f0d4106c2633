"""Where a text came from, as far as the log tells."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from sessiondoctor._codec.values import Json, string
from sessiondoctor._verbs.export.secrets import tables


class Origin(Enum):
    CREDENTIALS = auto()
    SETTINGS = auto()
    SOURCE_CODE = auto()
    PROMPT = auto()
    UNKNOWN = auto()


LINE_NUMBER = r"(?:(?:Line )?\d{1,7}[:\t] ?)?"  # as dsh's tools put it before a line of a file

_FLAGS = re.VERBOSE | re.IGNORECASE | re.MULTILINE
_FILE = rf"(?<![\w.-])(?:{tables.CREDENTIAL_FILES})"
_PRINTS = rf"\b(?:{tables.COMMANDS_THAT_PRINT_FILES})\ [^|;&\n>]{{0,300}}?"
_NO_SEARCH_TERM = r"""(?!(?<=[ "'])[a-z]+["']?\ [^|;&])"""  # as `token` is in `grep token notes.txt`
_WORD_END = r"""\*?(?![^\s"'|;&)])"""
_BY_PATH = {
    Origin.CREDENTIALS: re.compile(rf"{_FILE}\*?$", _FLAGS),
    Origin.SETTINGS: re.compile(rf"(?:{tables.SETTINGS_FILES})$", _FLAGS),
    Origin.SOURCE_CODE: re.compile(rf"(?:{tables.SOURCE_FILES})$", _FLAGS),
}
_BY_COMMAND = {
    Origin.CREDENTIALS: re.compile(
        rf"(?<![\w./-])(?:{tables.CREDENTIAL_COMMANDS}) | {_PRINTS}{_NO_SEARCH_TERM}{_FILE}{_WORD_END}",
        _FLAGS,
    ),
    Origin.SETTINGS: re.compile(rf"{_PRINTS}(?:{tables.SETTINGS_FILES}){_WORD_END}", _FLAGS),
}
_FOUND_IN_A_FILE = re.compile(rf"^(?:\S{{0,200}}/)?{_FILE}(?: :(?:\d+:)?(.+) | \n((?>(?:Line\ \d+:.*\n?)+)) )", _FLAGS)


def origin_of_file(path: str) -> Origin:
    return next((origin for origin, pattern in _BY_PATH.items() if pattern.search(path[-200:])), Origin.UNKNOWN)


def origin_of_call(arguments: Json) -> Origin:
    """Of what a tool prints, or is given to write."""
    paths = filter(None, (string(arguments.get(key)) for key in ("file_path", "path", "include")))
    command = string(arguments.get("command")) or ""
    found = {*map(origin_of_file, paths), *(origin for origin, each in _BY_COMMAND.items() if each.search(command))}
    return next((origin for origin in Origin if origin in found), Origin.UNKNOWN)


def parts_from_credential_files(text: str) -> Iterator[tuple[int, int]]:
    """A search through many files names the file of each line that it shows."""
    return (match.span(match.lastindex or 0) for match in _FOUND_IN_A_FILE.finditer(text))
