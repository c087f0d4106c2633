"""What dsh keeps about a session outside its folder: caches, schedules, feedback, and copies of its images."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from sessiondoctor._codec.values import dig
from sessiondoctor._paths import absolute
from sessiondoctor._store import files
from sessiondoctor._store.documents import load, text_of
from sessiondoctor._store.files import real_path
from sessiondoctor._store.layout import id_of_folder, is_link
from sessiondoctor._store.steps import Write
from sessiondoctor._store.workspaces import LIST_FILE, leaving

SPILL_FOLDER = re.compile(rb"session-[0-9a-f]{12}")
_RESIZED_IMAGES = ("cache/attachments/request-images", "attachments/v1/request-images")


def record_files(home: Path) -> Iterator[tuple[str, Path]]:
    """Each file of one record, with its key. The cache has one for each session, and keeps any that dsh refused."""
    for path in sorted(home.glob("storages/*/*/*.json*")):
        yield id_of_folder(path.name.rpartition(".json")[0]), path


def cached_sessions(home: Path) -> set[str]:
    return {key for key, path in record_files(home) if path.parts[-3] == "session_projcache"}


def writes_without(home: Path, ids: Collection[str]) -> Iterator[Write]:
    """Takes the sessions' records out of the files that all sessions share."""
    yield from leaving(home, ids)
    for path in sorted(set(home.glob("storages/*.json")) - {home / LIST_FILE}):
        document, digest = load(path)
        tables, has_changed = document.get("tables"), False
        for table in tables.values() if isinstance(tables, dict) else ():
            for key in list(table) if isinstance(table, dict) else ():
                if key in ids or str(dig(table, key, "sessionId")) in ids:
                    del table[key]
                    has_changed = True
        if has_changed:
            yield Write("cache", path, text_of(document), digest)


def spill_folders(home: Path, ids: Collection[str]) -> Iterator[Path]:
    """dsh puts the whole of a long tool result into the system's temporary folder."""
    import tempfile

    names = {"session-" + files.sha256(session_id.encode(errors="replace"))[:12] for session_id in ids}
    for top in sorted(absolute(tempfile.gettempdir()).glob("dsh-spill-??????")):
        if not is_link(top) and top.stat().st_uid == home.stat().st_uid:
            yield from (top / name for name in sorted(names) if os.path.isdir(top / name) and not is_link(top / name))


def resized_images(home: Path) -> list[Path]:
    """Their names do not tell which image each was made from. dsh makes them again when it needs them."""
    real_home = Path(real_path(home))
    return [
        home / name
        for name in _RESIZED_IMAGES
        if (home / name).is_dir() and Path(real_path(home / name)) == real_home / name
    ]
