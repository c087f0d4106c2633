"""Where dsh and its homes usually lie on a machine. It only reads files."""

import glob
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec.values import string
from sessiondoctor._errors import DoctorError
from sessiondoctor._paths import absolute
from sessiondoctor._store.commands import find_command
from sessiondoctor._store.documents import load
from sessiondoctor._store.files import real_path
from sessiondoctor._store.homes import HomeChoice
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.profiles import package_at, profiles_in

_PACKAGE = "node_modules/@deepseek-ai/dsh"
# Under the system's folder for application data.
_HOMES_OF_APPS = ("dsh-desktop*/harness", "dshed/dsh", "*deepseek-harness-desktop/data/dsh")
_POINTERS_OF_APPS = {
    "DeepSeek Harness Desktop/desktop-data-location.json": "home",
    "DSH Desktop/data-directory/state.json": "activeHome",
    "DSH NEXT/home/desktop-next-location.json": "home",
}
_NAMES_OF_APPS = ("[Dd]eep[Ss]eek*", "DSH*", "dsh*")
# Under an app's resources.
_CODE_OF_AN_APP = ("app", "app.asar.unpacked")
_COMMAND_OF_AN_APP = "runtime/cli/bin"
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
_PYTHONS = (
    *(".local", "Library/Python/*", "AppData/Roaming/Python/*"),
    *(f"{base}/deepseek-harness*" for base in (".local/share/pipx/venvs", "pipx/venvs", ".local/share/uv/tools")),
)
_SITE_PACKAGES = ("lib/python*/site-packages", "Lib/site-packages", "site-packages")


def _matching(folder: Path, pattern: str) -> list[Path]:
    """Unlike `Path.glob`, it passes over a folder that this user may not read."""
    native = os.path.normpath(pattern)  # Windows finds nothing if its long spelling has a forward slash
    return [folder / name for name in sorted(glob.glob(native, root_dir=folder))]


def _application_data() -> Path:
    if sys.platform == "win32":
        return absolute(os.environ.get("APPDATA") or "~/AppData/Roaming")
    if sys.platform == "darwin":
        return absolute("~/Library/Application Support")
    return absolute(os.environ.get("XDG_CONFIG_HOME") or "~/.config")


def homes_of_apps() -> Iterator[Path]:
    for pattern in _HOMES_OF_APPS:
        yield from _matching(_application_data(), pattern)
    for name, member in _POINTERS_OF_APPS.items():
        with suppress(OSError, DoctorError):
            if home := string(load(_application_data() / name)[0].get(member)):
                yield absolute(home)


def usual_homes(choice: HomeChoice) -> list[Path]:
    return [*choice.known, *_matching(absolute("~"), ".dsh*"), *homes_of_apps()]


def other_homes(choice: HomeChoice) -> list[Path]:
    """Those that have sessions."""
    by_store = {real_path(other / "sessions"): other for other in reversed(usual_homes(choice))}
    by_store.pop(real_path(choice.path / "sessions"), None)
    return [other for other in reversed(by_store.values()) if Inventory(other).folders]


def all_homes(choice: HomeChoice) -> list[Path]:
    """Each one that has sessions."""
    return [*([choice.path] if Inventory(choice.path).folders else []), *other_homes(choice)]


class Installation(NamedTuple):
    version: str
    source: str  # such as "npm" or "app"
    path: Path


def _dsh_on_the_path() -> Path | None:
    command = find_command("dsh")
    return Path(real_path(command)) if command else None


def folders_of_apps() -> Iterator[Path]:
    if sys.platform == "win32":
        places = [os.environ.get("LOCALAPPDATA", "~/AppData/Local") + "/Programs", os.environ.get("PROGRAMFILES", "")]
    else:
        places = ["~/Applications", "/Applications" if sys.platform == "darwin" else "/opt"]
    for place in filter(None, places):
        yield from (app for name in _NAMES_OF_APPS for app in _matching(absolute(place), name))


def resources_of(app: Path) -> list[Path]:
    """Where an app may keep its files. `app` is its folder, or the one that holds its executable."""
    return [app.parent / "Resources"] if app.name == "MacOS" else [app / "resources", app / "Contents/Resources"]


def package_in_app(app: Path) -> Path | None:
    """The npm package of dsh that an app brings along."""
    packages = (resources / folder / _PACKAGE for resources in resources_of(app) for folder in _CODE_OF_AN_APP)
    return next((package for package in packages if os.path.isdir(package)), None)


def command_in_app(app: Path) -> Path | None:
    """The official app has a command, and no file that we know to tell its release."""
    return find_command("dsh", (resources / _COMMAND_OF_AN_APP for resources in resources_of(app)))


def _packages(home: Path) -> Iterator[tuple[str, Path]]:
    if program := _dsh_on_the_path():
        yield from (("PATH", folder) for folder in (*program.parents[:3], program.parent / _PACKAGE))
    for manager, patterns in _GLOBAL_PACKAGES.items():
        for pattern in patterns:
            yield from ((manager, folder) for folder in _matching(absolute("~"), f"{pattern}/{_PACKAGE}"))
    yield from (("app", package) for package in map(package_in_app, folders_of_apps()) if package)
    # Releases before 0.2 link their packages into the home at each start, and later ones leave those links behind.
    for folder in home / "profiles", *profiles_in(home):
        yield "profiles", folder / _PACKAGE


def _npm_version_in(folder: Path) -> str | None:
    package = package_at(folder)
    return string(package.get("version")) if package.get("name", "@deepseek-ai/dsh") == "@deepseek-ai/dsh" else None


def _pip_versions_in(site_packages: Path) -> Iterator[str]:
    return (
        folder.stem.partition("-")[2] for folder in _matching(site_packages, "deepseek_harness_runtime_bin-*.dist-info")
    )


def version_around(program: Path) -> str | None:
    """Of the installation that one of dsh's programs or scripts belongs to, or of the dsh inside an app."""
    for folder in program.parents[:3]:
        version = _npm_version_in(folder) if folder.name == "dsh" else next(_pip_versions_in(folder), None)
        if version:
            return version
    return _npm_version_in(package) if (package := package_in_app(program.parent)) else None


def _python_packages() -> Iterator[Installation]:
    prefixes = [program.parent.parent] if (program := _dsh_on_the_path()) else []
    prefixes += [Path(sys.prefix), *(prefix for pattern in _PYTHONS for prefix in _matching(absolute("~"), pattern))]
    for prefix in dict.fromkeys(prefixes):
        for folder in (folder for pattern in _SITE_PACKAGES for folder in _matching(prefix, pattern)):
            yield from (Installation(version, "pip", folder) for version in _pip_versions_in(folder))


def installations(home: Path) -> list[Installation]:
    found: dict[str, Installation] = {}
    for source, folder in _packages(home):
        if version := _npm_version_in(folder):
            found.setdefault(real_path(folder), Installation(version, source, folder))
    return [*found.values(), *_python_packages()]
