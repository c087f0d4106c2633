"""A store in which new sessions are made."""

from pathlib import Path

from msgspec import Struct

from sessiondoctor._codec.values import Json
from sessiondoctor._store.homes import store_roots
from sessiondoctor._store.layout import folder_name, log_name, workspace_key
from sessiondoctor._store.listing import Generation, Store


class Destination(Struct, frozen=True):
    home: Path
    root: Path
    in_a_home: bool  # or the store is a bare copy, with no caches or attachments
    compressed: bool

    @classmethod
    def in_home(cls, home: Path, max_size: int) -> "Destination":
        """The home need not exist yet."""
        store = Store.read(home, store_roots(home)[0], max_size)
        return cls(home, store.root, True, store.compressed)

    def path_for(self, header: Json) -> Path:
        folder = self.root / workspace_key(header.get("cwd")) / folder_name(header["id"])
        return folder / log_name(int(header["version"]), self.compressed)

    def generation_for(self, header: Json) -> Generation:
        path = self.path_for(header)
        return Generation(path, int(header["version"]), self.compressed, path)
