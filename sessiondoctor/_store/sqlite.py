"""dsh's two optional SQLite stores. The doctor reads neither; these facts are from dsh's notes and source."""

from contextlib import suppress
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
        self._is_on = (root / _SEGMENTS).is_dir()
        self._routes = {path.stem for path in root.glob(f"{_SEGMENTS}/*.json")}

    def has(self, session_id: str) -> bool:
        """Without the files that say which sessions it has taken, any may be among them."""
        return self._is_on and (not self._routes or files.sha256(session_id.encode(errors="replace")) in self._routes)
