"""Where dsh and its homes usually lie on a machine. It only reads files."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec.values import string
from sessiondoctor._errors import DoctorError
from sessiondoctor._paths import absolute
from sessiondoctor._store.documents import load
from sessiondoctor._store.homes import logs_in
from sessiondoctor._store.layout import default_home
from sessiondoctor._store.profiles import package_at, profiles_in

_PACKAGE = "node_modules/@deepseek-ai/dsh"
# Under the system's folder for application data.
_HOMES_OF_APPS = ("dsh-desktop*/harness", "dshed/dsh", "*deepseek-harness-desktop/data/dsh")
_POINTERS_OF_APPS = {
    "DeepSeek Harness Desktop/desktop-data-location.json": "home",
    "DSH Desktop/data-directory/state.json": "activeHome",
    "DSH NEXT/home/desktop-next-location.json": "home",
}
# Under the user's own folder.
_GLOBAL_PACKAGES = {
    "npm": (".npm-global/lib", ".nvm/versions/node/*/lib", "AppData/Roaming/npm"),
    "npx": (".npm/_npx/*", "AppData/Local/npm-cache/_npx/*"),
    "pnpm": tuple(
        f"{base}/pnpm/global/{layout}"
        for base in (".local/share", "Library", "AppData/Local")
        for layout in ("*", "*/*")
    ),
    "bun": (".bun/install/global",),
    "yarn": (".config/yarn/global",),
}


def _application_data() -> Path:
    if sys.platform == "win32":
        return absolute(os.environ.get("APPDATA") or "~/AppData/Roaming")
    if sys.platform == "darwin":
        return absolute("~/Library/Application Support")
    return absolute(os.environ.get("XDG_CONFIG_HOME") or "~/.config")


def _usual_homes() -> Iterator[Path]:
    yield default_home()
    yield from sorted(absolute("~").glob(".dsh*"))
    for pattern in _HOMES_OF_APPS:
        yield from sorted(_application_data().glob(pattern))
    for name, member in _POINTERS_OF_APPS.items():
        with suppress(OSError, DoctorError):
            if home := string(load(_application_data() / name)[0].get(member)):
                yield absolute(home)


def sessions_in(home: Path) -> int:
    return len({log.parent for log in logs_in(home)})


def other_homes(home: Path) -> list[Path]:
    """Those that have sessions."""
    by_store = {os.path.realpath(other / "sessions"): other for other in reversed(list(_usual_homes()))}
    by_store.pop(os.path.realpath(home / "sessions"), None)
    return [other for other in reversed(by_store.values()) if any(logs_in(other))]


class Installation(NamedTuple):
    version: str
    source: str  # such as "npm"
    path: Path


def _dsh_on_the_path() -> Path | None:
    import shutil

    command = shutil.which("dsh")
    return Path(os.path.realpath(command)) if command else None


def _packages(home: Path) -> Iterator[tuple[str, Path]]:
    if program := _dsh_on_the_path():
        yield from (("PATH", folder) for folder in (*program.parents[:3], program.parent / _PACKAGE))
    for manager, patterns in _GLOBAL_PACKAGES.items():
        for pattern in patterns:
            yield from ((manager, folder) for folder in sorted(absolute("~").glob(f"{pattern}/{_PACKAGE}")))
    # Releases before 0.2 link their packages into the home at each start, and later ones leave those links behind.
    for folder in home / "profiles", *profiles_in(home):
        yield "profiles", folder / _PACKAGE


def _python_packages() -> Iterator[Installation]:
    if program := _dsh_on_the_path():
        prefix = program.parent.parent
        for pattern in "lib/python*/site-packages", "Lib/site-packages":
            for folder in prefix.glob(f"{pattern}/deepseek_harness_runtime_bin-*.dist-info"):
                yield Installation(folder.stem.partition("-")[2], "pip", folder.parent)


def installations(home: Path) -> list[Installation]:
    found: dict[str, Installation] = {}
    for source, folder in _packages(home):
        package = package_at(folder)
        if package.get("name", "@deepseek-ai/dsh") == "@deepseek-ai/dsh" and (
            version := string(package.get("version"))
        ):
            found.setdefault(os.path.realpath(folder), Installation(version, source, folder))
    return [*found.values(), *_python_packages()]
