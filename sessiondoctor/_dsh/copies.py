"""The files of one session, as dsh is to find them in the scratch home."""

from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct, structs

from sessiondoctor._codec import frames
from sessiondoctor._codec.slices import Slices
from sessiondoctor._formats.format import NEWEST, format_named
from sessiondoctor._results import SessionResult
from sessiondoctor._store.attachment_sources import ImageFinder
from sessiondoctor._store.attachments import HomeImages
from sessiondoctor._store.layout import folder_name, log_name, workspace_key
from sessiondoctor._store.listing import generations
from sessiondoctor._store.scratch_home import Content
from sessiondoctor._store.sources import Source
from sessiondoctor._store.steps import Write

_ImageReader = Callable[[str], bytes | None]  # by digest


class Copy(Struct, frozen=True):
    id: str
    folder: Path  # in a store
    logs: dict[str, Content]  # by name
    compressed: bool
    size: int
    provider: str | None  # of its last request
    read_image: _ImageReader | None  # None if no images belong with the log
    subagents: tuple[Path, ...] = ()  # their logs, which dsh reads when it upgrades this one
    is_in_doubt: bool = True  # then dsh also opens it once more, after the turn

    def with_images(self, writes: Iterable[Write]) -> "Copy":
        """With those that are about to be restored."""
        coming, read_image = {write.path.name: write.data for write in writes}, self.read_image
        if not coming or read_image is None:
            return self
        return structs.replace(
            self, read_image=lambda digest: coming[digest][:] if digest in coming else read_image(digest)
        )

    def with_log(self, name: str, data: Slices) -> "Copy":
        return structs.replace(self, logs=self.logs | {name: data}, size=len(data))


def place_in_store(path: Path, depth: int) -> Path:
    """The depth of a session's folder is 2, and that of a log 3."""
    return Path(*path.parts[-depth:])


def _image_reader(source: Source, max_size: int) -> _ImageReader | None:
    return None if source.images is None else ImageFinder(source, max_size).read


def copy_of(source: Source, result: SessionResult, max_size: int) -> Copy | None:
    """As a plain `fix` would have placed it. None for a log whose header does not say where it belongs."""
    if result.id is None or (source.stored is None and result.format is None):
        return None
    images, stored = _image_reader(source, max_size), source.stored
    if stored is None:
        data = source.slices(max_size)
        compressed = frames.looks_compressed(data[: frames.TELLING_BYTES])
        folder = Path(workspace_key(result.workspace), folder_name(result.id))
        name = log_name(result.format or 0, compressed)
        return Copy(result.id, folder, {name: data}, compressed, len(data), result.provider, images)
    logs: dict[str, Content] = {}
    if not stored.is_stray:
        logs = {**{log.name: log for log in stored.older}, stored.generation.path.name: source.path}
    has_catalog = (format_named(result.format) or NEWEST).lists_every_subagent
    subagents = tuple(log.path for folder in stored.subagents if not has_catalog for log in generations(folder))
    folder, compressed = place_in_store(stored.folder, 2), stored.destination.compressed
    return Copy(result.id, folder, logs, compressed, source.size, result.provider, images, subagents)


def copy_of_new(source: Source, result: SessionResult, write: Write, max_size: int) -> Copy:
    """Of a session that is made from the source. Its images are the source's, or in its home already."""
    assert result.id is not None
    in_its_home = Source(write.path, images=HomeImages(Path(result.home)) if result.home else None)
    finders = [ImageFinder(each, max_size) for each in (source, in_its_home)]

    def read_image(digest: str) -> bytes | None:
        return next(filter(None, (finder.read(digest) for finder in finders)), None)

    has_images = source.stored is None or source.images is not None  # a bare copy of a store has none
    path, size = write.path, len(write.data)
    return Copy(
        result.id,
        place_in_store(path.parent, 2),
        {path.name: write.data},
        path.suffix == ".zstd",
        size,
        result.provider,
        read_image if has_images else None,
    )
