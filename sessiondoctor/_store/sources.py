"""One log to examine, wherever it lies, in a form that can be sent to a worker process."""

from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec.slices import Slices
from sessiondoctor._codec.values import Json, count
from sessiondoctor._store import archives, files
from sessiondoctor._store.attachments import HomeImages, Images
from sessiondoctor._store.files import size_of
from sessiondoctor._store.inventory import Folder, Generation, Store
from sessiondoctor._store.layout import backup_name, log_name, set_aside_path
from sessiondoctor._store.stored_log import Relocation, StoredLog

STDIN = Path("-")


class Source(NamedTuple):
    path: Path
    size: int = 0
    stored: StoredLog | None = None
    entry: tuple[int, str] | None = None  # its position and name in a ZIP
    piped: bytes | None = None
    images: Images | None = None

    @property
    def archive(self) -> archives.Archive:
        return self.path if self.piped is None else self.piped

    def header_in_archive(self) -> Json:
        return archives.header_of(self.archive, self.entry[0]) if self.entry else {}

    def read(self, max_size: int) -> bytes:
        if self.entry:
            return archives.read(self.archive, self.entry[0], max_size)
        return files.read(self.path, max_size) if self.piped is None else self.piped

    def slices(self, max_size: int) -> Slices:
        """The same, but a large file is not read at once."""
        return files.slices(self.path, max_size) if self.entry is None and self.piped is None else self.read(max_size)


def _in_store(store: Store, stored: StoredLog) -> Source:
    path = stored.generation.found_at
    return Source(path, size_of(path), stored, images=HomeImages(store.home) if store.is_in_a_home else None)


def source_of(store: Store, folder: Folder) -> Source:
    current, relocation = folder.current, None
    if current in folder.strays and folder.header:
        belongs_at = folder.path / log_name(current.version, store.compressed)
        relocation = Relocation(belongs_at, store.free_name(backup_name(current.path)))
    stored = StoredLog(
        store.home,
        store.is_in_a_home,
        current,
        store.max_size,
        older=tuple(log.found_at for log in folder.logs if log is not current and log not in folder.strays),
        copies=tuple(store.renamed_logs.get(folder.found_at, ())),
        subagents=tuple(child.found_at for child in store.subagents.get(folder.id, ())),
        workspace=store.workspaces.get(folder.path.parent.name),
        relocation=relocation,
        is_stale=store.in_sqlite.has(folder.id),
    )
    return _in_store(store, stored)


def source_of_flat_file(store: Store, path: Path, header: Json) -> Source:
    generation = Generation(path, count(header.get("version")) or 0, path.suffix == ".zstd", path)
    belongs_at = store.folder_for(header) / log_name(generation.version, store.compressed)
    relocation = Relocation(belongs_at, store.free_name(set_aside_path(store.root, path)))
    return _in_store(
        store, StoredLog(store.home, store.is_in_a_home, generation, store.max_size, relocation=relocation)
    )
