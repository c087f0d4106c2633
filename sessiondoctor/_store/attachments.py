"""Whether the file of an image is there, in a home or in an export."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sessiondoctor._log import Json
from sessiondoctor._store import files


def _digest(attachment: Json) -> str | None:
    match = re.fullmatch("sha256:([0-9a-f]{64})", str(attachment.get("attachmentId")))
    return match[1] if match else None


@dataclass(frozen=True)
class HomeImages:
    home: Path

    def __call__(self, attachment: Json) -> bool:
        """An object with other bytes fails requests just as a missing one does."""
        digest = _digest(attachment)
        return bool(digest and files.hash_of(self.home / "attachments/v1/objects" / digest[:2] / digest) == digest)


@dataclass(frozen=True)
class ExportImages:
    digests: frozenset[str]

    @classmethod
    def named(cls, names: Iterable[str]) -> "ExportImages":
        # Unpacking on Windows turns the colon into something else.
        return cls(frozenset(digest for name in names for digest in re.findall(r"sha256.?([0-9a-f]{64})\.", name)))

    def __call__(self, attachment: Json) -> bool:
        return _digest(attachment) in self.digests
