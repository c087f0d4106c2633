"""What a home knows of its last backup, and where in a backup folder each store's copies lie."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from sessiondoctor._codec.jsjson import dumps, loads_object
from sessiondoctor._codec.values import count, dig, string
from sessiondoctor._errors import DoctorError
from sessiondoctor._paths import absolute, plain
from sessiondoctor._store import files
from sessiondoctor._store.documents import load
from sessiondoctor._store.layout import BACKUP_INDEX, OTHER_STORES, OWN_FOLDER
from sessiondoctor._store.noted_stores import spelling_of

LAST_BACKUP = "last-backup.json"  # in the doctor's folder


def name_of_store(root: Path, own_home: Path, home: Path) -> str:
    """Its folder in a backup of the home. `own_home` is the home itself, or that of the agent whose store it is."""
    spelling = spelling_of(root, home)
    if re.fullmatch("(agents/[^/]+/)?sessions", spelling):
        return spelling
    name = re.sub("[^A-Za-z0-9]", "", root.name)[:40] + "-" + files.sha256(spelling.encode(errors="replace"))[:8]
    return (own_home.relative_to(home) / OTHER_STORES / name).as_posix()


class LastBackup(Struct, frozen=True):
    home: Path
    folder: Path  # in the plain spelling, since a copied home may name a path of another system
    time: str | None  # of the last run that copied all that it could reach
    failed_at: str | None = None  # of a later run that did not
    stores_lacking: int = 0  # those that were out of reach
    sizes: dict[str, int] | None = None  # the most that it holds of each log, by the log's name in the backup
    other_folders: list[Path] = field(default_factory=list)  # that earlier backups went to

    @property
    def is_reachable(self) -> bool:
        return os.path.isfile(absolute(self.folder) / BACKUP_INDEX)

    def known_sizes(self) -> dict[str, int] | None:
        """The first release noted them only in the backup itself."""
        if self.sizes is not None or not self.is_reachable:
            return self.sizes
        stamps = load(absolute(self.folder) / BACKUP_INDEX)[0].get("files")
        return {name: count(dig(stamp, 0)) or 0 for name, stamp in stamps.items()} if isinstance(stamps, dict) else None

    def as_note(self) -> bytes:
        members = {"folder": plain(self.folder), "time": self.time, "failed_at": self.failed_at}
        others = {"stores_lacking": self.stores_lacking, "other_folders": list(map(plain, self.other_folders))}
        return dumps(members | others | {"sizes": self.sizes})


def _folders_in(value: object) -> list[Path]:
    return [Path(each) for each in value if string(each) and "\0" not in each] if isinstance(value, list) else []


def own_last_backup(home: Path) -> LastBackup | None:
    with suppress(OSError, DoctorError):
        noted = loads_object(files.read(home / OWN_FOLDER / LAST_BACKUP)) or {}
        sizes = noted.get("sizes")
        for folder in _folders_in([noted.get("folder")]):
            return LastBackup(
                home,
                folder,
                string(noted.get("time")),
                string(noted.get("failed_at")),
                count(noted.get("stores_lacking")) or 0,
                {name: count(size) or 0 for name, size in sizes.items()} if isinstance(sizes, dict) else None,
                _folders_in(noted.get("other_folders")),
            )
    return None


def last_backup(home: Path) -> LastBackup | None:
    """An agent's home is backed up with the home around it."""
    return own_last_backup(home) or (own_last_backup(home.parents[1]) if home.parent.name == "agents" else None)
