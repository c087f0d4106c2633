"""Whether the file of an image is there, in a home or in an export."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._codec.values import Json, count
from sessiondoctor._store import files

_SIGNATURES = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8", "image/webp": b"RIFF", "image/gif": b"GIF8"}


def _digest(attachment: Json) -> str | None:
    match = re.fullmatch("sha256:([0-9a-f]{64})", str(attachment.get("attachmentId")))
    return match[1] if match else None


def _is_as_described(data: bytes, attachment: Json) -> bool:
    """dsh also compares the size in pixels, which only a PNG gives at a fixed place."""
    pixels = [count(attachment.get(key)) for key in ("width", "height")]
    if attachment.get("mediaType") == "image/png" and pixels != [int.from_bytes(data[at : at + 4]) for at in (16, 20)]:
        return False
    signature = _SIGNATURES.get(str(attachment.get("mediaType")))
    return bool(
        signature and data.startswith(signature) and count(attachment.get("bytes")) == len(data) and all(pixels)
    )


class HomeImages(NamedTuple):
    home: Path

    def has(self, attachment: Json) -> bool:
        """An object that is not what the log says fails requests just as a missing one does."""
        digest = _digest(attachment)
        data = files.read_if_present(self.home / "attachments/v1/objects" / digest[:2] / digest) if digest else None
        return data is not None and files.sha256(data) == digest and _is_as_described(data, attachment)


class ExportImages(NamedTuple):
    digests: frozenset[str]

    @classmethod
    def named(cls, names: Iterable[str]) -> "ExportImages":
        # Unpacking on Windows turns the colon into something else.
        return cls(frozenset(digest for name in names for digest in re.findall(r"sha256.?([0-9a-f]{64})\.", name)))

    def has(self, attachment: Json) -> bool:
        return _digest(attachment) in self.digests
