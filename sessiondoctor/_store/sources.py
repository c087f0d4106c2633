"""One log to examine, wherever it lies, in a form that can be sent to a worker process."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec import frames, reader
from sessiondoctor._store import archives, files
from sessiondoctor._store.attachments import ExportImages, HomeImages
from sessiondoctor._store.inventory import Folder, Generation

STDIN = Path("-")


class Place(NamedTuple):
    """What a log's store says about it."""

    generation: Generation
    older: tuple[Path, ...]
    subagents: tuple[Path, ...]  # their folders
    workspace: str | None
    in_a_home: bool

    @property
    def folder(self) -> Path:
        return self.generation.path.parent

    @property
    def home(self) -> Path:
        return self.folder.parents[2]


class Source(NamedTuple):
    path: Path
    size: int = 0
    place: Place | None = None
    entry: tuple[int, str] | None = None  # its position and name in a ZIP
    piped: bytes | None = None
    images: HomeImages | ExportImages | None = None

    @property
    def archive(self) -> archives.Archive:
        return self.path if self.piped is None else self.piped

    def read(self, max_size: int) -> bytes:
        if self.entry:
            return archives.read(self.archive, self.entry[0], max_size)
        return files.read(self.path, max_size) if self.piped is None else self.piped


def size_of(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def source_of(folder: Folder) -> Source:
    store, current = folder.store, folder.current
    place = Place(
        current,
        tuple(
            log.path for log in folder.logs if log.version < current.version and log.compressed == current.compressed
        ),
        tuple(child.path for child in store.subagents.get(folder.id, ())),
        store.workspaces.get(folder.path.parent.name),
        store.is_in_a_home,
    )
    return Source(
        current.path, size_of(current.path), place, images=HomeImages(store.home) if place.in_a_home else None
    )


def readable_lines(path: Path, max_size: int) -> list[bytes]:
    """All that can be read of another log, for comparisons."""
    blob = files.read(path, max_size)
    decoded = reader.decode(blob, compressed=frames.MAGIC in blob[: 1 << 16], max_size=max_size)
    return [*decoded.lines, decoded.unterminated]
