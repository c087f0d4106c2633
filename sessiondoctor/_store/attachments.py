"""Whether the file of an image is there, and what it really is, in a home or in an export."""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from sessiondoctor._codec.jsjson import loads_object
from sessiondoctor._codec.values import Json, string
from sessiondoctor._store import files

FOLDERS_OF_ATTACHMENTS = tuple(f"attachments/v1/{name}" for name in ("objects", "file-objects", "files"))
_MEDIA_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "MPO": "image/jpeg", "WEBP": "image/webp", "GIF": "image/gif"}
_FILE_NAME = r'[^\x00-\x1f\x7f\ud800-\udfff/\\<>:"|?*]{1,255}(?<![. ])'  # dsh refuses any other
_EXIF_ORIENTATION = 0x0112
_TURNED_SIDEWAYS = (5, 6, 7, 8)


def digest_of(attachment: Json) -> str | None:
    match = re.fullmatch("sha256:([0-9a-f]{64})", str(attachment.get("attachmentId")))
    return match[1] if match else None


def image_path(home: Path, digest: str) -> Path:
    return home / "attachments/v1/objects" / digest[:2] / digest


class Wanted(Struct, frozen=True):
    """An image, or with a name a file, that a log refers to."""

    digest: str
    name: str | None

    def paths(self, home: Path) -> list[Path]:
        if self.name is None:
            return [image_path(home, self.digest)]
        by_digest = Path(self.digest[:2], self.digest)
        return [home / "attachments/v1/file-objects" / by_digest, home / "attachments/v1/files" / by_digest / self.name]


def _wanted_in(value: Any) -> Iterator[Wanted]:
    if isinstance(value, dict) and (digest := digest_of(value)):
        name = string(value.get("name")) or ""
        if "mediaType" in value:
            yield Wanted(digest, None)
        elif re.fullmatch(_FILE_NAME, name):
            yield Wanted(digest, name)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _wanted_in(item)


def attachments_in(lines: Iterable[bytes]) -> list[Wanted]:
    """All of them, since the chat also shows those that the model no longer sees."""
    found = (wanted for line in lines if b'"attachmentId"' in line for wanted in _wanted_in(loads_object(line)))
    return list(dict.fromkeys(found))


def _described(data: bytes) -> Json | None:
    """The members of a reference that dsh compares with the file. None if it is no image that dsh takes."""
    from PIL import Image

    try:
        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP", "GIF")) as image:
            width, height = image.size
            if "exif" in image.info and image.getexif().get(_EXIF_ORIENTATION) in _TURNED_SIDEWAYS:
                width, height = height, width
            return {"mediaType": _MEDIA_TYPES[str(image.format)], "bytes": len(data), "width": width, "height": height}
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


def _as_it_should_be(attachment: Json, data: bytes | None) -> Json | None:
    described = _described(data) if data is not None and files.sha256(data) == digest_of(attachment) else None
    return attachment | described if described else None


class HomeImages(Struct, frozen=True):
    home: Path

    def true_reference(self, attachment: Json) -> Json | None:
        """The reference as it should be, or None if the file is gone or damaged."""
        digest = digest_of(attachment)
        return _as_it_should_be(attachment, files.read_if_present(image_path(self.home, digest)) if digest else None)


class ExportImages(Struct, frozen=True):
    digests: frozenset[str]
    also_in: HomeImages | None = None  # the home that the export is going into

    @classmethod
    def named(cls, names: Iterable[str]) -> "ExportImages":
        # Unpacking on Windows turns the colon into something else.
        return cls(frozenset(digest for name in names for digest in re.findall(r"[0-9a-f]{64}(?![^.])", name)))

    def true_reference(self, attachment: Json) -> Json | None:
        """dsh exports only images that match their reference, so the name is proof enough."""
        if digest_of(attachment) in self.digests:
            return attachment
        return self.also_in.true_reference(attachment) if self.also_in else None


Images = HomeImages | ExportImages
