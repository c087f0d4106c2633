"""What dsh's profiles say about the store, and which of their plugins bring a second copy of dsh's tools."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from sessiondoctor._codec.values import Json, dig, objects
from sessiondoctor._errors import DoctorError
from sessiondoctor._paths import absolute
from sessiondoctor._store import files
from sessiondoctor._store.documents import load

_TOOLS = "@deepseek-ai/dsh-tools"
_PATCH = "cordis.patch.yml"


def profiles_in(home: Path) -> list[Path]:
    return sorted(folder for folder in home.glob("profiles/*") if folder.name != "node_modules" and folder.is_dir())


def package_at(folder: Path) -> Json:
    with suppress(OSError, DoctorError):
        return load(folder / "package.json")[0]
    return {}


def _configs(rows: Any) -> Iterator[Json]:
    for row in objects(rows):
        if "session" in f"{row.get('id')} {row.get('name')}" and isinstance(row.get("config"), dict):
            yield row["config"]
        yield from _configs(row.get("insert"))


def _is_for(config: Json, root: Path) -> bool:
    named = str(config.get("root", "dshHomePath('sessions')"))
    if "dshHomePath" in named:
        return re.findall(r"""["']([^"']*)["']""", named) == [root.name]
    return os.path.realpath(absolute(named)) == os.path.realpath(root)


def asks_for_plain_logs(root: Path) -> bool:
    """Whether a patch of the home, or of one of its profiles, turns this store's compression off."""
    for folder in root.parent, *profiles_in(root.parent):
        if not (folder / _PATCH).is_file():
            continue
        import yaml

        with suppress(OSError, DoctorError, yaml.YAMLError):  # dsh would not start with it either
            rows = yaml.load(files.read(folder / _PATCH), yaml.BaseLoader)  # which reads `!!js` code as text
            if any(config.get("compression") == "none" and _is_for(config, root) for config in _configs(rows)):
                return True
    return False


class SecondCopy(NamedTuple):
    profile: str
    plugin: str | None  # None if no plugin needs it any more
    folder: Path


def _resolved(name: str, start: Path, profile: Path) -> Path | None:
    """The package that Node would load from this folder, if it lies in the profile."""
    for folder in start, *start.parents:
        if (candidate := folder / "node_modules" / name).is_dir():
            return candidate.resolve() if candidate.resolve().is_relative_to(profile) else None
        if folder == profile:
            break
    return None


def _needs(package: Json) -> list[str]:
    lists = (package.get(member) for member in ("dependencies", "optionalDependencies"))
    return [name for names in lists if isinstance(names, dict) for name in names]


def _is_a_real_copy(folder: Path | None) -> bool:
    """dsh itself leaves stand-ins that lead to its own copy."""
    return folder is not None and not dig(package_at(folder), "dsh", "moduleFallback")


def _copy_brought_by(plugin: str, profile: Path) -> Path | None:
    waiting, seen = [_resolved(plugin, profile, profile)], set()
    while waiting:
        if (folder := waiting.pop()) is None or folder in seen:
            continue
        seen.add(folder)
        needs = _needs(package_at(folder))
        is_wanted = _TOOLS in needs or (folder / "node_modules" / _TOOLS).is_dir()
        if is_wanted and _is_a_real_copy(copy := _resolved(_TOOLS, folder, profile)):
            return copy
        waiting += (_resolved(name, folder, profile) for name in needs)
    return None


def second_copies(home: Path) -> Iterator[SecondCopy]:
    for folder in profiles_in(home):
        profile = folder.resolve()
        plugins = _needs(package_at(profile))
        if "@deepseek-ai/dsh" in plugins:
            continue  # the profile is the installation, so its copy is the only one
        brought = {plugin: _copy_brought_by(plugin, profile) for plugin in plugins}
        yield from (SecondCopy(folder.name, plugin, copy) for plugin, copy in brought.items() if copy)
        own = _resolved(_TOOLS, profile, profile)
        if own and _is_a_real_copy(own) and own not in brought.values():
            yield SecondCopy(folder.name, _TOOLS if _TOOLS in plugins else None, own)
