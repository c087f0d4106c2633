"""A store in which new sessions are made."""

from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec.values import Json
from sessiondoctor._store.inventory import Generation, Store
from sessiondoctor._store.layout import default_home, folder_name, log_name, workspace_key


class Destination(NamedTuple):
    root: Path
    in_a_home: bool  # or the store is a bare copy, with no caches or attachments
    compressed: bool

    @classmethod
    def default(cls, max_size: int) -> "Destination":
        """The user's own store, which need not exist yet."""
        root = default_home() / "sessions"
        return cls(root, True, Store.read(root, max_size).compressed if root.is_dir() else True)

    @property
    def home(self) -> Path:
        return self.root.parent

    def path_for(self, header: Json) -> Path:
        folder = self.root / workspace_key(header.get("cwd")) / folder_name(header["id"])
        return folder / log_name(int(header["version"]), self.compressed)

    def generation_for(self, header: Json) -> Generation:
        path = self.path_for(header)
        return Generation(path, int(header["version"]), self.compressed, path)
