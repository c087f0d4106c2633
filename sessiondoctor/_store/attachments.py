"""Whether the file of an image is there, and what it really is, in a home or in an export."""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec.values import Json
from sessiondoctor._store import files

_MEDIA_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "MPO": "image/jpeg", "WEBP": "image/webp", "GIF": "image/gif"}
_EXIF_ORIENTATION = 0x0112
_TURNED_SIDEWAYS = (5, 6, 7, 8)


def digest_of(attachment: Json) -> str | None:
    match = re.fullmatch("sha256:([0-9a-f]{64})", str(attachment.get("attachmentId")))
    return match[1] if match else None


def image_path(home: Path, digest: str) -> Path:
    return home / "attachments/v1/objects" / digest[:2] / digest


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


class HomeImages(NamedTuple):
    home: Path

    def true_reference(self, attachment: Json) -> Json | None:
        """The reference as it should be, or None if the file is gone or damaged."""
        digest = digest_of(attachment)
        data = files.read_if_present(image_path(self.home, digest)) if digest else None
        described = _described(data) if data is not None and files.sha256(data) == digest else None
        return attachment | described if described else None


class ExportImages(NamedTuple):
    digests: frozenset[str]

    @classmethod
    def named(cls, names: Iterable[str]) -> "ExportImages":
        # Unpacking on Windows turns the colon into something else.
        return cls(frozenset(digest for name in names for digest in re.findall(r"sha256.?([0-9a-f]{64})\.", name)))

    def true_reference(self, attachment: Json) -> Json | None:
        """dsh exports only images that match their reference, so the name is proof enough."""
        return attachment if digest_of(attachment) in self.digests else None
