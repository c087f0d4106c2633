"""One log to examine, wherever it lies, in a form that can be sent to a worker process."""

from pathlib import Path
from typing import Any, NamedTuple

from sessiondoctor._codec.slices import Slices
from sessiondoctor._codec.values import Json
from sessiondoctor._formats.format import version_in
from sessiondoctor._store import archives, files
from sessiondoctor._store.attachments import HomeImages, Images
from sessiondoctor._store.destination import Destination
from sessiondoctor._store.files import size_of
from sessiondoctor._store.layout import backup_name, log_name, set_aside_path
from sessiondoctor._store.listing import Folder, Generation, Store, peek_header
from sessiondoctor._store.neighbours import Neighbours
from sessiondoctor._store.stored_log import Relocation, StoredLog
from sessiondoctor._store.zipped_homes import Unpacked

STDIN = Path("-")


class Source(NamedTuple):
    path: Path
    size: int = 0
    stored: StoredLog | None = None
    entry: tuple[int, str] | None = None  # its position and name in a ZIP
    piped: bytes | None = None
    images: Images | None = None
    unpacked: Unpacked | None = None  # if it came out of a zipped home
    is_the_users_own: bool = False  # it lies in a store on disk. Anybody can send a ZIP file that looks like a home.
    is_stale: bool = False  # dsh has gone on with the session in its SQLite store
    other_copies: tuple["Source", ...] = ()  # from which what it has lost may be taken
    dsh_answers: tuple[Any, ...] = ()  # for the rules, which lie above; see `LogContext`

    @property
    def own_store(self) -> Destination | None:
        """The store in which sessions can be made beside it."""
        return self.stored.destination if self.stored and not self.unpacked else None

    @property
    def origin(self) -> Path:
        """The file that the user has."""
        return self.unpacked.zip_file if self.unpacked else self.path

    @property
    def archive(self) -> archives.Archive:
        return self.path if self.piped is None else self.piped

    def header(self) -> Json:
        return archives.header_of(self.archive, self.entry[0]) if self.entry else peek_header(self.path)

    def read(self, max_size: int) -> bytes:
        if self.entry:
            return archives.read(self.archive, self.entry[0], max_size)
        return files.read(self.path, max_size) if self.piped is None else self.piped

    def slices(self, max_size: int) -> Slices:
        """The same, but a large file is not read at once."""
        return files.slices(self.path, max_size) if self.entry is None and self.piped is None else self.read(max_size)


def source_of_file(store: Store, path: Path, session_id: str) -> Source:
    """For any log that lies in the store, as if it lay alone."""
    images = HomeImages(store.home) if store.is_in_a_home else None
    is_stale = store.in_sqlite.may_have(session_id)
    return Source(
        path,
        size_of(path),
        images=images,
        unpacked=store.unpacked,
        is_the_users_own=not store.unpacked,
        is_stale=is_stale,
    )


def _in_store(store: Store, stored: StoredLog, session_id: str) -> Source:
    return source_of_file(store, stored.generation.found_at, session_id)._replace(stored=stored)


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
        neighbours=Neighbours.of(store),
    )
    return _in_store(store, stored, folder.id)


def source_of_flat_file(store: Store, path: Path, header: Json) -> Source:
    generation = Generation(path, version_in(header) or 0, path.suffix == ".zstd", path)
    belongs_at = store.folder_for(header) / log_name(generation.version, store.compressed)
    relocation = Relocation(belongs_at, store.free_name(set_aside_path(store.root, path)))
    return _in_store(
        store,
        StoredLog(store.home, store.is_in_a_home, generation, store.max_size, relocation=relocation),
        header["id"],
    )
