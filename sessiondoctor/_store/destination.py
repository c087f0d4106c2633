"""A store in which new sessions are made."""

from pathlib import Path

from msgspec import Struct

from sessiondoctor._codec.values import Json
from sessiondoctor._formats.format import format_of
from sessiondoctor._store.inventory import Inventory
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
        return cls.at(home, Inventory(home).first_root, max_size)

    @classmethod
    def at(cls, home: Path, root: Path, max_size: int) -> "Destination":
        return cls(home, root, True, Store.read(home, root, max_size).compressed)

    def path_for(self, header: Json) -> Path:
        folder = self.root / workspace_key(header.get("cwd")) / folder_name(header["id"])
        return folder / log_name(format_of(header).number, self.compressed)

    def generation_for(self, header: Json) -> Generation:
        path = self.path_for(header)
        return Generation(path, format_of(header).number, self.compressed, path)
