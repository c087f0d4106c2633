"""Finds a dsh that runs on a home. It only reads the system's list of processes."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, NamedTuple

from sessiondoctor._formats.format import written_by
from sessiondoctor._store.files import real_path
from sessiondoctor._store.installations import homes_of_apps, package_in_app, version_around

if TYPE_CHECKING:
    import psutil

_PROGRAM = re.compile(r"(?:dsh|deepseek-harness[\w-]*)(?:\.exe|\.cmd|\.[cm]?js)?", re.IGNORECASE)
_SCRIPT = re.compile(r"@deepseek-ai[/\\]dsh[/\\].*\.[cm]?js$")
_APP = re.compile("dsh|deepseek", re.IGNORECASE)
_INTERPRETER = re.compile(r"(?:node|nodejs|bun|python[\d.]*)(?:\.exe)?", re.IGNORECASE)


class RunningDsh(NamedTuple):
    pid: int
    name: str


def _file_name(word: str) -> str:
    return PureWindowsPath(word).name  # it knows both separators


def dsh_among(words: Sequence[str]) -> str | None:
    """The word of a command line that names dsh's program or script, if the command runs dsh."""
    program, *arguments = words or [""]
    if _PROGRAM.fullmatch(_file_name(program)):
        return program
    script, second, *_ = *(word for word in arguments if not word.startswith("-")), "", ""
    if script.endswith((".js", ".mjs", ".cjs")) and _SCRIPT.search(second):  # an app's wrapper loads dsh's script
        return second
    is_run = _INTERPRETER.fullmatch(_file_name(program)) and _PROGRAM.fullmatch(_file_name(script))
    return script if is_run or _SCRIPT.search(script) else None


def _app_with_dsh_inside(process: "psutil.Process") -> str | None:
    """The executable of a desktop app, which may run dsh in its own process."""
    return process.exe() if _APP.match(process.name()) and package_in_app(Path(process.exe()).parent) else None


def _home_of(process: "psutil.Process") -> str:
    variables = process.environ()
    user = variables.get("USERPROFILE" if os.name == "nt" else "HOME") or str(Path.home())
    named = variables.get("DSH_HOME", "").strip() or "~/.dsh"
    return os.path.join(process.cwd(), user + named[1:] if named.startswith("~") else named)


def _takes_locks(process: "psutil.Process", word: str) -> bool:
    """Only if a file beside its program tells its version."""
    import psutil

    programs = [word]
    with suppress(psutil.Error, OSError):  # the process is a dsh all the same
        programs.append(process.exe())
    places = (Path(real_path(os.path.join(process.cwd(), each))) for each in programs)
    version = next(filter(None, map(version_around, places)), None)
    log_format = written_by(version) if version else None
    return log_format is not None and log_format.takes_lock


def running_dsh(home: Path, *, only_without_locks: bool = False) -> RunningDsh | None:
    """A process that the system hides from this user is not seen."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            command = dsh_among(process.cmdline())
            if (word := command or _app_with_dsh_inside(process)) is None:
                continue
            # An app may choose its home after it has started, so its environment does not tell.
            homes = [_home_of(process), *(() if command else homes_of_apps())]
            is_here = any(real_path(each) == real_path(home) for each in homes)
            if is_here and not (only_without_locks and _takes_locks(process, word)):
                return RunningDsh(process.pid, _file_name(word))
    return None
