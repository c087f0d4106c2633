"""Prints an export, so that neither a terminal nor GitHub's runner obeys what it says."""

import io
import os
import re
import stat
import sys

import click

from sessiondoctor._limits import MIB
from sessiondoctor._report.log_text import harmless
from sessiondoctor._report.page import Page

_BREAKS = "\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029"
_INVISIBLE = "\u180e\u200b-\u200d\u2060\ufeff"  # not spaces to Python, but some versions of .NET skip them
_LEADING_COLON = re.compile(rf"(?<![^{_BREAKS}])((?:[^\S{_BREAKS}]|[{_INVISIBLE}])*+):(?=:)")
# For each format, its other way to write ":" and "[". JSON keeps its value, and HTML its looks.
_SPELLINGS = {"markdown": ("\\:", "\\["), "jsonl": ("\\u003a", "\\u005b"), "html": ("&#58;", "&#91;")}


def _without_workflow_commands(lines: str, output_format: str) -> str:
    """The runner obeys `##[` anywhere, and `::` where only spaces precede it."""
    colon, bracket = _SPELLINGS[output_format]
    if "::" in lines:
        lines = _LEADING_COLON.sub(lambda match: match[1] + colon, lines)
    return lines.replace("##[", "##" + bracket)


def _may_reach_a_ci_log() -> bool:
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return False
    try:
        return not stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except (OSError, ValueError):
        return True


def print_document(data: bytes, output_format: str) -> None:
    in_ci, on_terminal = _may_reach_a_ci_log(), sys.stdout.isatty()
    lines = io.BytesIO(data)
    while batch := b"".join(lines.readlines(MIB)):
        if in_ci:
            text = _without_workflow_commands(batch.decode(errors="surrogateescape"), output_format)
            batch = text.encode(errors="surrogateescape")
        if on_terminal:
            click.echo(Page(sys.stdout).encodable(harmless(batch.decode(errors="replace"))), nl=False)
        else:
            click.echo(batch, nl=False)
