"""A temporary home in which the user's dsh meets copies of logs, and nothing else of the user's."""

import os
import shutil
import site
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from sessiondoctor._codec.jsjson import dumps
from sessiondoctor._codec.slices import Slices, chunks
from sessiondoctor._paths import plain
from sessiondoctor._store.attachments import image_path
from sessiondoctor._store.own_program import users_environment
from sessiondoctor._store.temporary import FOR_DSH, temporary_folder

PROFILE = "sessiondoctor"
NO_SUCH_PROVIDER = "http://provider.invalid"
KEY_VARIABLE = "DEEPSEEK_API_KEY"

# What a launcher needs to find its interpreter and its packages. No other variable of the user's is passed on.
_OF_LAUNCHERS = (
    *("PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC", "LD_LIBRARY_PATH", "PYTHONPATH"),
    *("VOLTA_HOME", "ASDF_DATA_DIR", "MISE_DATA_DIR", "PYENV_ROOT"),
)
_OF_FOLDERS = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TEMP", "TMP")

Content = Path | Slices  # a file to copy, or the bytes


class ScratchHome:
    def __init__(self) -> None:
        self._until_removed = ExitStack()
        self.folder = self._until_removed.enter_context(temporary_folder(FOR_DSH))
        self.home = self.folder / "home"
        self.root = self.home / "sessions"
        self.request_file = self.folder / "request.json"
        self.errors_file = self.folder / "errors.txt"
        profile = {"name": PROFILE, "private": True, "dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base"]}}}
        self.put(self.home / "profiles" / PROFILE / "package.json", dumps(profile))
        self.put(self.home / "profiles" / PROFILE / "cordis.patch.yml", b"[]")

    def environment(self) -> dict[str, str]:
        users = users_environment()
        return {
            **{name: users[name] for name in _OF_LAUNCHERS if name in users},
            **dict.fromkeys(_OF_FOLDERS, plain(self.folder)),
            "PYTHONUSERBASE": site.getuserbase(),
            "PYTHONDONTWRITEBYTECODE": "1",
            "DSH_HOME": plain(self.home),
            "DSH_TELEMETRY_DISABLED": "1",
            "DEEPSEEK_BASE_URL": NO_SUCH_PROVIDER,
            KEY_VARIABLE: "none",
        }

    def put(self, path: Path, content: Content) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            return Path(shutil.copyfile(content, path))
        with path.open("wb") as file:
            file.writelines(chunks(content))
        return path

    def put_logs(self, logs: Mapping[Path, Content]) -> None:
        """By their paths in a store."""
        for path, content in logs.items():
            self.put(self.root / path, content)

    def put_image(self, digest: str, data: bytes) -> None:
        self.put(image_path(self.home, digest), data)

    def clear(self) -> None:
        """So that it never holds more than one session."""
        for name in "sessions", "attachments", "cache":
            shutil.rmtree(self.home / name, ignore_errors=True)
        self.request_file.unlink(missing_ok=True)

    def error_stream(self) -> int:
        """A descriptor, which the caller closes."""
        return os.open(self.errors_file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)

    def remove(self) -> None:
        self._until_removed.close()
