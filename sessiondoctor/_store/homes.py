"""Which stores a home names, and which home a store belongs to. To learn what they hold, use `Inventory`."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from sessiondoctor._store.files import real_path
from sessiondoctor._store.layout import BACKUP_INDEX, OTHER_STORES, SIGNS_OF_A_HOME, folder_name, set_aside_path
from sessiondoctor._store.noted_stores import noted_stores
from sessiondoctor._store.profiles import store_settings

_PROFILES_WITH_A_SIDEBAR = ("web", "desktop")


class HomeChoice(NamedTuple):
    """The home in which a command looks up ids, and on which it works unless its targets name another."""

    usual: Path  # $DSH_HOME, else ~/.dsh
    named: Path | None = None  # by `--home`

    @property
    def path(self) -> Path:
        return self.named or self.usual

    @property
    def known(self) -> tuple[Path, ...]:
        """These count as homes whatever they hold."""
        return tuple(dict.fromkeys((self.path, self.usual)))


def is_home(folder: Path, known: Collection[Path] = ()) -> bool:
    return folder in known or any(os.path.exists(folder / name) for name in SIGNS_OF_A_HOME)


def backup_around(home: Path) -> Path | None:
    """The folder of `doctor backup` that this home is, or that it is an agent's home in."""
    candidates = (home, *(home.parents[1:2] if home.parent.name == "agents" else ()))
    return next((folder for folder in candidates if os.path.exists(folder / BACKUP_INDEX)), None)


def _own_roots(home: Path) -> list[Path]:
    usual, settings = home / "sessions", store_settings(home)
    chosen = {folder: in_its_patch[-1].root for folder, in_its_patch in settings.items() if in_its_patch}
    by_profile = {folder.name: chosen.get(folder) or usual for folder in settings if folder != home}
    with_a_sidebar = [by_profile[name] for name in _PROFILES_WITH_A_SIDEBAR if name in by_profile]
    agreed = list(by_profile.values()) if len(set(by_profile.values())) == 1 else []
    every_named = (setting.root for in_a_patch in settings.values() for setting in in_a_patch)
    # The home's own patch is applied last, and so overrules those of its profiles.
    roots = filter(None, [chosen.get(home), *with_a_sidebar, *agreed, usual, *every_named])
    in_a_backup = sorted(home.glob(f"{OTHER_STORES}/*")) if backup_around(home) else []
    return [*roots, *in_a_backup]


def homes_by_root(home: Path, further_roots: Iterable[Path] = ()) -> dict[Path, Path]:
    """Each store that the home names, whether or not it exists, with the home that has its caches and attachments.

    Some apps keep a store for each agent, and some a whole home. The first store is where the user looks for a new
    session.
    """
    named = [(root, home) for root in _own_roots(home)]
    for agent in sorted(home.glob("agents/*")):
        if is_home(agent):
            named += ((root, agent) for root in _own_roots(agent))
        elif os.path.lexists(agent / "sessions"):
            named.append((agent / "sessions", home))
    for own in dict.fromkeys(own for _, own in named):
        named += ((store.root, own) for store in noted_stores(own))
    named += ((root, home) for root in further_roots)
    spellings = {real_path(home / "sessions"): (home / "sessions", home)}
    return dict(spellings.setdefault(real_path(pair[0]), pair) for pair in named)


def store_roots(home: Path) -> list[Path]:
    return list(homes_by_root(home))


def locate(root: Path, known: Collection[Path]) -> tuple[Path, Path]:
    """The home of a store, and the store's root as that home spells it. A bare copy gets the folder above it."""
    for candidate in (*(above for above in root.parents[:3] if is_home(above, known)), *known):
        for own, home in homes_by_root(candidate).items():
            if real_path(own) == real_path(root):
                return home, own
    return root.parent, root


def can_hold_a_store(root: Path) -> bool:
    """Whether the folder exists, or could be made on a disk that is evidently there."""
    return root.is_dir() or os.path.ismount(root.parent) or any(root.parent.glob("*"))


def distant_root_of(path: Path, home: Path, roots: Iterable[Path]) -> Path | None:
    """The store that a path is in, or was set aside from, unless that store lies directly in the home."""
    distant = [root for root in roots if root.parent != home]
    inside = (root for root in distant if path.is_relative_to(root))
    set_aside = (root for root in distant if path.is_relative_to(set_aside_path(root, root)))
    return next(inside, None) or next(set_aside, None)


def folders_of(session_id: str, root: Path) -> list[Path]:
    """Those that are named after the session, under any workspace."""
    return list(root.glob(f"*/{folder_name(session_id)}"))
