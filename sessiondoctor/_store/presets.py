"""Whether an agent preset is installed for a home, by dsh, the user, an app or a plugin. It only reads files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sessiondoctor._errors import DoctorError
from sessiondoctor._store import files
from sessiondoctor._store.installations import installations
from sessiondoctor._store.profiles import packages_of, profiles_in

OWN_PRESETS = ("standard", "ptc", "code", "minimal", "cordis")
_USERS_PRESETS = ".agent-presets"
# Where a release, or a fork, keeps its presets. Up to 0.1.5 each is a folder, and from 0.2 a row in a patch.
_IN_DSH = ("config/agent-presets/*", "node_modules/@deepseek-ai/*/presets/*")
_BESIDE_DSH = "*/presets/*"


def _may_declare(patch: Path, name: str) -> bool:
    """A patch may also name further folders of presets, by code that only dsh can run."""
    try:
        text = (files.read_if_present(patch) or b"").decode(errors="replace")
    except (OSError, DoctorError):
        return True
    return "preset" in text and (
        "roots" in text or re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text) is not None
    )


def _is_in_plugin(folder: Path, name: str) -> bool:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [each for each in subfolders if each != "node_modules"]
        code = (Path(parent, each) for each in names if each.endswith((".yml", ".yaml", ".js", ".mjs", ".cjs")))
        if name in subfolders or any(_may_declare(path, name) for path in code):
            return True
    return False


def _shipped_with(dsh: Path) -> Iterator[Path]:
    for pattern in _IN_DSH:
        yield from dsh.glob(pattern)
    yield from dsh.parent.glob(_BESIDE_DSH)


def may_have_preset(home: Path, name: str) -> bool:
    """What cannot be read may have it."""
    if name in OWN_PRESETS:
        return True
    with suppress(OSError, ValueError):
        folders = (home, *profiles_in(home))
        shipped = (path for each in installations(home) for path in _shipped_with(each.path))
        return (
            os.path.lexists(home / _USERS_PRESETS / name)
            or any(_may_declare(path, name) for folder in folders for path in folder.glob("cordis*.yml"))
            or any(_is_in_plugin(folder, name) for profile in folders[1:] for folder in packages_of(profile))
            or any(path.name.partition(".")[0] == name for path in shipped)
        )
    return True
