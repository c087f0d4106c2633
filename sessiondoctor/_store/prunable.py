"""Finds the files of a home that `prune` may consider. It reads no log, and decides nothing."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from sessiondoctor._store.attachments import FOLDERS_OF_ATTACHMENTS
from sessiondoctor._store.files import real_path
from sessiondoctor._store.homes import HomeChoice
from sessiondoctor._store.installations import usual_homes
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.journal import backups
from sessiondoctor._store.layout import LOCK_NAME, OWN_FOLDER, is_link, set_aside_path
from sessiondoctor._store.steps import Write

Kind = Literal["removed-session", "session-data", "backup", "old-generation", "attachment"]


class Prunable(NamedTuple):
    kind: Kind
    path: Path
    size: int
    session: str | None = None
    based_on: tuple[tuple[Path, str], ...] = ()  # files that must still have these hashes
    rewrite: Write | None = None  # if only a part of the file goes


class Kept(NamedTuple):
    """What is old enough to go, and stays all the same."""

    path: Path
    reason: str


def files_under(folder: Path) -> Iterator[Path]:
    """Raises OSError if a part cannot be listed."""

    def unless_it_is_absent(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for parent, _, names in os.walk(folder, onerror=unless_it_is_absent):
        yield from (Path(parent, name) for name in sorted(names))


def logs_under(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if is_named_like_a_log(path)]


def is_named_like_a_log(path: Path) -> bool:
    return ".jsonl" in path.name or path.name.endswith(".zstd")


def last_written(folder: Path) -> float:
    """An undo adds what it replaced to the folder of its run."""
    return max((path.lstat().st_mtime for path in files_under(folder)), default=0)


def is_set_aside(path: Path, inventory: Inventory) -> bool:
    """A record is input, and must not be able to name anything else for deletion."""
    places = (Path(real_path(set_aside_path(root, root))) for root in inventory.homes_by_root)
    return path.is_dir() and not is_link(path) and Path(real_path(path)).parent.parent in places


def logs_kept_by_the_doctor(inventory: Inventory) -> list[Path]:
    folders = {home / OWN_FOLDER for home in inventory.homes} | {set_aside_path(root, root) for root in inventory.roots}
    return sorted({log for folder in folders for log in logs_under(folder)})


def kept_caches(home: Path) -> list[Path]:
    return sorted(backups(home).glob("*/*/cache-*.json"))


def files_that_may_cite(inventory: Inventory) -> dict[Path, tuple[int, int]]:
    """Every file of the stores and of `storages`, and each log that the doctor keeps, with its size and time."""
    folders = [*inventory.roots, *(home / "storages" for home in inventory.homes)]
    paths = [path for folder in folders for path in files_under(folder) if path.name != LOCK_NAME]
    every = (*paths, *logs_kept_by_the_doctor(inventory))
    return {path: (facts.st_size, facts.st_mtime_ns) for path in every for facts in [path.stat()]}


def files_of_attachment(home: Path, digest: str) -> list[Path]:
    """An attached file has one path for its content, and one for each name that it was given."""
    places = (home / folder / digest[:2] / digest for folder in FOLDERS_OF_ATTACHMENTS)
    return [
        path
        for place in places
        for path in (sorted(place.iterdir()) if place.is_dir() else [place])
        if os.path.lexists(path)
    ]


def other_homes_nearby(inventory: Inventory, choice: HomeChoice) -> list[Path]:
    """Any folder that may be a home which shares this one's attachments through a link."""
    beside = (path.parent for path in inventory.home.parent.glob("*/attachments"))
    return list(dict.fromkeys([*inventory.homes, *usual_homes(choice), *beside]))


def link_leading_to(path: Path, home: Path, others: list[Path]) -> Path | None:
    """A link on the way from the home to its attachment, or one by which another home reaches the same file."""
    relative, real = path.relative_to(home), real_path(path)
    for each in home, *others:
        is_another = real_path(each) != real_path(home)
        if each is home or (is_another and real_path(each / relative) == real):
            on_the_way = (each.joinpath(*relative.parts[:depth]) for depth in range(1, len(relative.parts) + 1))
            if link := next(filter(is_link, on_the_way), None):
                return link
    return None
