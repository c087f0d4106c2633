"""Finds the program that starts a dsh: at a path that the user gave, or in the usual places. It only reads files."""

from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec.values import dig, string
from sessiondoctor._errors import DoctorError
from sessiondoctor._language import tr
from sessiondoctor._paths import absolute, plain
from sessiondoctor._store.commands import find_command
from sessiondoctor._store.files import real_path
from sessiondoctor._store.installations import (
    command_in_app,
    folders_of_apps,
    installations,
    package_in_app,
    version_around,
)
from sessiondoctor._store.profiles import package_at

_RUNTIME_FROM_PIP = "deepseek_harness_runtime/runtime/deepseek-harness-sdk-runtime-*"


class Program(NamedTuple):
    path: Path
    version: str | None  # if a file tells it

    @property
    def is_from_pip(self) -> bool:
        return self.path.match(_RUNTIME_FROM_PIP)

    def command(self) -> list[str]:
        if self.path.suffix not in (".js", ".mjs", ".cjs"):
            return [plain(self.path)]
        if node := _node_for(self.path):
            return [plain(node), plain(self.path)]
        raise DoctorError(tr("{path} needs Node.js, and there is no `node` on PATH", path=self.path))


def _node_for(script: Path) -> Path | None:
    """A version manager keeps a Node beside each set of global packages."""
    beside = (folder.parent / "bin" for folder in script.parents if folder.name == "lib")
    return find_command("node") or find_command("node", beside)


def _in_folder(folder: Path) -> Path | None:
    """It may be an npm package, a folder of Python packages, a desktop app, or a folder with the command."""
    folder = package_in_app(folder) or folder
    if script := string(dig(package_at(folder), "bin", "dsh")):
        return folder / script if (folder / script).is_file() else None
    if runtimes := sorted(folder.glob(_RUNTIME_FROM_PIP), key=lambda path: len(path.name)):
        return runtimes[0]  # the longer names are its helpers
    return command_in_app(folder) or find_command("dsh", (folder / "bin", folder))


def _program(path: Path) -> Program:
    """A link keeps its name: that of a version manager tells by it what to run."""
    return Program(path, version_around(Path(real_path(path))))


def program_at(given: str) -> Program:
    path = absolute(given)
    if path.is_dir():
        if found := _in_folder(path):
            return _program(found)
        raise DoctorError(tr("there is no dsh in {path}; give --dsh the program itself, or `auto`", path=path))
    if path.is_file():
        return _program(path)
    if on_the_path := find_command(given):
        return _program(on_the_path)
    raise DoctorError(tr("there is no dsh at {path}; give --dsh the program, or `auto`", path=path))


def usual_programs(home: Path) -> list[Program]:
    """The one on PATH comes first."""
    folders = [*(installation.path for installation in installations(home)), *folders_of_apps()]
    paths = [find_command("dsh"), *map(_in_folder, folders)]
    by_real_path: dict[str, Path] = {}
    for path in filter(None, paths):
        by_real_path.setdefault(real_path(path), path)
    return list(map(_program, by_real_path.values()))
