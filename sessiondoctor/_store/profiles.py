"""What dsh's profiles say about the store, and about their plugins."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sessiondoctor._codec.values import Json, dig, objects, string
from sessiondoctor._errors import DoctorError
from sessiondoctor._paths import absolute
from sessiondoctor._results import Plugin
from sessiondoctor._store import files
from sessiondoctor._store.documents import load
from sessiondoctor._store.files import real_path

_TOOLS = "@deepseek-ai/dsh-tools"
PATCH = "cordis.patch.yml"
_USUAL_ROOT = "dshHomePath('sessions')"
_PERSISTENCE = "session-persistence"
_QUOTED = r"""["']([^"'\0]*)["']"""


def profiles_in(home: Path) -> list[Path]:
    return sorted(
        folder for folder in home.glob("profiles/*") if folder.name != "node_modules" and os.path.isdir(folder)
    )


def package_at(folder: Path) -> Json:
    with suppress(OSError, DoctorError):
        return load(folder / "package.json")[0]
    return {}


class _Code(str):
    """A value with the tag `!!js`, which dsh runs."""


class StoreSetting(NamedTuple):
    """What one row of a patch says about where logs are kept."""

    patch: Path
    kind: Literal["known", "relative", "computed", "sqlite", "unreadable"]
    spelling: str = ""  # of the root, as the patch has it
    root: Path | None = None  # only if it is known
    is_plain: bool = False  # its logs are not compressed


def _parse_patch(text: bytes) -> Any:
    """Raises ValueError if it is not YAML."""
    import yaml

    class Loader(yaml.BaseLoader):
        pass

    Loader.add_constructor("tag:yaml.org,2002:js", lambda _, node: _Code(node.value))
    try:
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        raise ValueError from error


def _persistence_rows(rows: Any) -> Iterator[Json]:
    for row in objects(rows):
        if _PERSISTENCE in f"{row.get('id')} {row.get('name')}" and "config" in row:
            yield row
        yield from _persistence_rows(row.get("insert"))


def _setting_of(row: Json, patch: Path, home: Path) -> StoreSetting:
    config = row["config"]
    if "sqlite" in f"{row.get('id')} {row.get('name')}":
        return StoreSetting(patch, "sqlite")
    value = config.get("root", _USUAL_ROOT) if isinstance(config, dict) else config or _USUAL_ROOT
    spelling, is_plain = str(value).strip(), dig(config, "compression") == "none"
    if re.fullmatch(rf"dshHomePath\((?:\s*{_QUOTED}\s*,?)+\)", spelling):
        return StoreSetting(patch, "known", spelling, absolute(home.joinpath(*re.findall(_QUOTED, spelling))), is_plain)
    if os.path.isabs(spelling) and "\0" not in spelling:
        return StoreSetting(patch, "known", spelling, absolute(spelling), is_plain)
    return StoreSetting(patch, "computed" if isinstance(value, _Code) else "relative", spelling)


def _settings_in(folder: Path, home: Path) -> list[StoreSetting]:
    patch = folder / PATCH
    try:
        text = files.read_if_present(patch) or b""
        rows = _parse_patch(text) if _PERSISTENCE.encode() in text else []
        return [_setting_of(row, patch, home) for row in _persistence_rows(rows)]
    except (OSError, DoctorError, ValueError, RecursionError):
        return [StoreSetting(patch, "unreadable")]


def store_settings(home: Path) -> dict[Path, list[StoreSetting]]:
    """Those of the home and of each profile, by the folder of the patch. In a patch, the last one counts."""
    return {folder: _settings_in(folder, home) for folder in (home, *profiles_in(home))}


def asks_for_plain_logs(home: Path, root: Path) -> bool:
    """Whether a patch of the home, or of one of its profiles, turns this store's compression off."""
    settings = (setting for in_a_patch in store_settings(home).values() for setting in in_a_patch)
    return any(each.is_plain and real_path(str(each.root)) == real_path(root) for each in settings)


class SecondCopy(NamedTuple):
    profile: str
    plugin: str | None  # None if no plugin needs it any more
    folder: Path


def _resolved(name: str, start: Path, profile: Path) -> Path | None:
    """The package that Node would load from this folder, if it lies in the profile."""
    for folder in start, *start.parents:
        if (candidate := folder / "node_modules" / name).is_dir():
            return Path(real_path(candidate)) if files.lies_in(candidate, profile) else None
        if folder == profile:
            break
    return None


def _needs(package: Json) -> list[str]:
    lists = (package.get(member) for member in ("dependencies", "optionalDependencies"))
    return [name for names in lists if isinstance(names, dict) for name in names]


def packages_of(profile: Path) -> list[Path]:
    """The folders of all that it depends on, also dsh's own optional packages."""
    return [profile / "node_modules" / name for name in _needs(package_at(profile))]


def _added_to(profile: Path) -> list[str]:
    return [name for name in _needs(package_at(profile)) if not name.startswith("@deepseek-ai/")]


def plugins_in(home: Path) -> tuple[str, ...]:
    """What the user has added to any profile."""
    return tuple(sorted({name for profile in profiles_in(home) for name in _added_to(profile)}))


@lru_cache(maxsize=1024)
def _names_the_type(folder: Path, version: str | None, event_type: str) -> bool:
    """Whether the package's own code has it in quotes. `version` only keeps the cache true."""
    quoted = re.compile(b"[\"'`]" + re.escape(event_type.encode(errors="replace")) + b"[\"'`]")
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if name != "node_modules"]
        for name in names:
            with suppress(OSError, DoctorError):
                if name.endswith((".js", ".mjs", ".cjs")) and quoted.search(files.read(Path(parent, name))):
                    return True
    return False


def _installed_plugins(home: Path) -> Iterator[tuple[Plugin, Path]]:
    for profile in profiles_in(home):
        for name in _added_to(profile):
            folder = profile / "node_modules" / name
            yield Plugin(name, string(package_at(folder).get("version"))), folder


def plugin_named(name: str, home: Path) -> Plugin:
    """With its version, if it is installed."""
    return next((plugin for plugin, _ in _installed_plugins(home) if plugin.name == name), Plugin(name))


def plugins_that_name(event_type: str, home: Path) -> list[str]:
    """A row does not say who wrote it. These are the installed plugins whose code names its type."""
    installed = _installed_plugins(home) if "/" in event_type else ()  # a plain word may be in any code
    return sorted({plugin.name for plugin, folder in installed if _names_the_type(folder, plugin.version, event_type)})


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
        profile = Path(real_path(folder))
        plugins = _needs(package_at(profile))
        if "@deepseek-ai/dsh" in plugins:
            continue  # the profile is the installation, so its copy is the only one
        brought = {plugin: _copy_brought_by(plugin, profile) for plugin in plugins}
        yield from (SecondCopy(folder.name, plugin, copy) for plugin, copy in brought.items() if copy)
        own = _resolved(_TOOLS, profile, profile)
        if own and _is_a_real_copy(own) and own not in brought.values():
            yield SecondCopy(folder.name, _TOOLS if _TOOLS in plugins else None, own)
