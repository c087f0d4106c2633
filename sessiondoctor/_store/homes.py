"""Which stores belong to a home, and which home to a store. A profile may keep its logs outside `sessions`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from sessiondoctor._formats.format import NEWEST, TARGETS, Format, format_named
from sessiondoctor._store.layout import LOG_NAME, SIGNS_OF_A_HOME, default_home, folder_name, set_aside_path
from sessiondoctor._store.profiles import profiles_in, root_set_in

_PROFILES_WITH_A_SIDEBAR = ("web", "desktop")


def is_home(folder: Path) -> bool:
    return folder == default_home() or any((folder / name).exists() for name in SIGNS_OF_A_HOME)


def store_roots(home: Path) -> list[Path]:
    """Whether or not they exist yet. The first is the one in which the user would look for a new session."""
    usual = home / "sessions"
    by_profile = {folder.name: root_set_in(folder, home) or usual for folder in profiles_in(home)}
    with_a_sidebar = [by_profile[name] for name in _PROFILES_WITH_A_SIDEBAR if name in by_profile]
    agreed = list(by_profile.values()) if len(set(by_profile.values())) == 1 else []
    # The home's own patch is applied last, and so overrules those of its profiles.
    roots = filter(None, [root_set_in(home, home), *with_a_sidebar, *agreed, usual, *by_profile.values()])
    spellings = {os.path.realpath(usual): usual}
    return list(dict.fromkeys(spellings.setdefault(os.path.realpath(root), root) for root in roots))


def existing_roots(home: Path) -> list[Path]:
    return [root for root in store_roots(home) if root.is_dir()]


def locate(root: Path) -> tuple[Path, Path]:
    """The home of a store, and the store's root as that home spells it. A bare copy gets the folder above it."""
    for home in (*filter(is_home, root.parents[:3]), default_home()):
        for own in store_roots(home):
            if os.path.realpath(own) == os.path.realpath(root):
                return home, own
    return root.parent, root


def distant_root_of(path: Path, home: Path, roots: Iterable[Path]) -> Path | None:
    """The store that a path is in, or was set aside from, unless that store lies directly in the home."""
    distant = [root for root in roots if root.parent != home]
    inside = (root for root in distant if path.is_relative_to(root))
    set_aside = (root for root in distant if path.is_relative_to(set_aside_path(root, root)))
    return next(inside, None) or next(set_aside, None)


def logs_in(home: Path) -> Iterator[Path]:
    """Every generation of every session."""
    return (log for root in store_roots(home) for log in root.glob("*/*/session*") if LOG_NAME.fullmatch(log.name))


def newest_format_in(place: Path) -> Format:
    """That of the oldest dsh that reads every log of a home, or of a store."""
    logs = (*logs_in(place), *place.glob("*/*/session*"))
    names = filter(None, (LOG_NAME.fullmatch(log.name) for log in logs))
    newest = format_named(max((int(name[1] or 0) for name in names), default=None)) or NEWEST
    return next(target for target in TARGETS if target.reads(newest))


def session_folders_in(root: Path) -> list[Path]:
    return [folder for folder in root.glob("*/*") if folder.is_dir()]


def folder_names_in(home: Path) -> list[str]:
    """Of all sessions, without reading any log."""
    return [folder.name for root in store_roots(home) for folder in session_folders_in(root)]


def folders_of(session_id: str, root: Path) -> list[Path]:
    """Those that are named after the session, under any workspace."""
    return list(root.glob(f"*/{folder_name(session_id)}"))
