"""Where this program is, whether PATH leads to it, and what differs if it is frozen."""

import os
import sys
from typing import NamedTuple

from sessiondoctor._store.commands import find_command
from sessiondoctor._store.files import real_path

IS_FROZEN = getattr(sys, "frozen", False)  # built by PyInstaller, with a Python of its own


class OwnProgram(NamedTuple):
    path: str
    arguments: tuple[str, ...] = ()

    def name_on_the_path(self) -> str | None:
        """None if its name would start nothing, or something else."""
        name = os.path.basename(self.path).removesuffix(".exe")
        found = find_command(name)
        if found is None or not found.is_absolute():
            return None
        # A link to Python is another Python, since its place decides which packages it has.
        spell = os.path.abspath if self.arguments else real_path
        return name if os.path.normcase(spell(found)) == os.path.normcase(spell(self.path)) else None


def own_program() -> OwnProgram:
    if IS_FROZEN:
        return OwnProgram(sys.executable)
    script = os.path.abspath(sys.argv[0])
    if os.path.basename(script) == "__main__.py":
        return OwnProgram(sys.executable, ("-m", "sessiondoctor"))
    return OwnProgram(script.removesuffix(".exe") + ".exe" if sys.platform == "win32" else script)


def users_environment() -> dict[str, str]:
    """The frozen program puts its own libraries first, and dsh's Node may not start with those."""
    variables = dict(os.environ)
    if IS_FROZEN and sys.platform == "linux":
        variables.pop("LD_LIBRARY_PATH", None)
        if before := variables.get("LD_LIBRARY_PATH_ORIG"):
            variables["LD_LIBRARY_PATH"] = before
    return variables
