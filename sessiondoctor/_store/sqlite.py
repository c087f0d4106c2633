"""dsh's two optional SQLite stores. The doctor reads neither; these facts are from dsh's notes and source."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from sessiondoctor._errors import DoctorError
from sessiondoctor._store import files

_SEGMENTS = ".segments"
_MAGIC = b"SQLite format 3\0"
_ID_OF_0_1_1 = b"DSHP"


def _is_of_0_1_1(path: Path) -> bool:
    with suppress(OSError, DoctorError), files.open_regular(path) as file:
        head = file.read(72)
        return head.startswith(_MAGIC) and head[68:] == _ID_OF_0_1_1
    return False


def databases(root: Path) -> list[Path]:
    """That of 0.1.1 may have any name."""
    named = (
        path for folder in (root, root.parent) for suffix in ("db", "sqlite") for path in folder.glob(f"*.{suffix}")
    )
    return [*root.glob(_SEGMENTS), *filter(_is_of_0_1_1, named)]


class Takeovers:
    """The newer store copies a log when it is first opened, and from then on leaves the log as it is."""

    def __init__(self, root: Path) -> None:
        self._folder = root / _SEGMENTS
        self._is_on = self._folder.is_dir()

    @cached_property
    def _names_any(self) -> bool:
        return any(self._folder.glob("*.json"))

    def names(self, session_id: str) -> bool:
        return self._is_on and (self._folder / f"{files.sha256(session_id.encode(errors='replace'))}.json").exists()

    def may_have(self, session_id: str) -> bool:
        """Without the files that say which sessions it has taken, any may be among them."""
        return self._is_on and (self.names(session_id) or not self._names_any)
