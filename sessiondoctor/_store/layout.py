"""Where dsh keeps things, and how it spells ids and workspaces as folder names."""

import os
import re
import stat
import sys
from functools import lru_cache
from pathlib import Path

LOG_NAME = re.compile(r"session(?:\.v([1-9][0-9]{0,8}))?\.jsonl(\.zstd)?")
LOG_SUFFIXES = (".jsonl", ".jsonl.zstd")
KEY_NAME = re.compile(r"--.+--|_no-cwd")
BACKUP_INDEX = "doctor-backup.json"  # marks a folder as one of `doctor backup`
SIGNS_OF_A_HOME = ("attachments", "storages", "profiles", "settings.yaml", BACKUP_INDEX)
LOCK_NAME = "session.lock"
OWN_FOLDER = "doctor"
OTHER_STORES = "stores"  # in a backup, it holds a folder for each store that is not called `sessions`
REMOVED_MARK = "removed"  # in a backup, in the folder of a session that the user took out of the home
SUBAGENTS_FOLDER = "subagents"  # in an export
_RENAMED_LOG = re.compile(r"session(?!.*\.bak).*\.(jsonl|zstd)")
BRANCH_MARK = "-branch-"  # in the id of a session that was split off another


def log_name(version: int, compressed: bool) -> str:
    return f"session{f'.v{version}' if version else ''}.jsonl{'.zstd' if compressed else ''}"


def is_a_renamed_log(name: str) -> bool:
    """As a sync tool or a download leaves one: "session.v3.jsonl (1).zstd". dsh ignores it."""
    return bool(_RENAMED_LOG.fullmatch(name)) and not LOG_NAME.fullmatch(name)


def backup_name(log: Path) -> Path:
    """A name in the same folder that dsh ignores."""
    return log.with_name(log.name + ".bak")


def set_aside_path(root: Path, entry: Path) -> Path:
    """Where an entry of a store goes when it must leave."""
    return root.parent / OWN_FOLDER / "set-aside" / entry.relative_to(root)


def is_link(path: Path) -> bool:
    """A junction counts as one."""
    if sys.platform == "win32" and os.path.lexists(path):
        return path.lstat().st_reparse_tag in (stat.IO_REPARSE_TAG_MOUNT_POINT, stat.IO_REPARSE_TAG_SYMLINK)
    return os.path.islink(path)


def link_in_store(above: Path, path: Path) -> Path | None:
    """A link on the way to a path in a store, from the folder `above` the store. The store's own folder may be one."""
    parts = path.relative_to(above).parts
    if parts[0] in (OWN_FOLDER, "storages", "attachments"):
        return None
    return next(filter(is_link, (above.joinpath(*parts[:depth]) for depth in range(2, len(parts) + 1))), None)


def _escaped(text: str) -> str:
    def units(match: re.Match[str]) -> str:
        return "~" + match[0].encode("utf-16-be", "surrogatepass").hex("~", 2).upper()

    return re.sub(r"[^A-Za-z0-9._-]", units, text)


def folder_name(session_id: str) -> str:
    return "~002E" * len(session_id) if session_id in (".", "..") else _escaped(session_id)


def id_of_folder(name: str) -> str:
    units = re.sub("~([0-9A-F]{4})", lambda match: chr(int(match[1], 16)), name)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


@lru_cache(maxsize=1024)
def workspace_key(cwd: str | None) -> str:
    if cwd is None:
        return "_no-cwd"
    readable = _escaped(re.sub(r"[/\\:]+", "-", cwd)).lstrip("-") or "root"
    return f"--{readable[:251]}--"
