"""The logs of all sessions in a home, for a check that compares one session with the others."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._errors import DoctorError
from sessiondoctor._store import files
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.listing import Store
from sessiondoctor._store.reading import readable_lines

_READ_HOWEVER_OLD = 200  # logs, since a copy or a wrong clock can leave a file with a time before that of its rows


class Neighbours(NamedTuple):
    home: Path
    root: Path
    in_a_home: bool
    max_size: int
    listing: bytes  # differs from one command to the next, so that nothing that was learnt outlives its command

    @classmethod
    def of(cls, store: Store) -> "Neighbours":
        return cls(store.home, store.root, store.is_in_a_home, store.max_size, store.listing)

    def _newest_first(self) -> list[tuple[float, Path]]:
        found = []
        with suppress(OSError):
            stores = (
                Inventory(self.home).stores if self.in_a_home else [Store.read(self.home, self.root, self.max_size)]
            )
            for folder in (folder for store in stores for folder in store.folders.values()):
                with suppress(OSError):
                    found.append((files.modified_at(folder.current.path), folder.current.path))
        return sorted(found, reverse=True)

    def logs_changed_since(self, seconds: float) -> Iterator[Sequence[bytes]]:
        """One that cannot be read is left out. Its own scan reports that."""
        for nth, (changed_at, path) in enumerate(self._newest_first()):
            if nth >= _READ_HOWEVER_OLD and changed_at < seconds:
                return
            with suppress(OSError, DoctorError):
                yield readable_lines(path, self.max_size)
