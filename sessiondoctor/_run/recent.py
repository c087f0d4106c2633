"""`--since`: which logs are worth reading. To list its sessions, dsh reads the start of every log, however old."""

import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from sessiondoctor._codec import sound
from sessiondoctor._errors import DoctorError
from sessiondoctor._rules.rows import bad_header
from sessiondoctor._rules.views.log_file import is_a_header
from sessiondoctor._store import files
from sessiondoctor._store.listing import Folder, Store


def has_changed(paths: Iterable[Path], since: timedelta) -> bool:
    try:
        return max(map(files.modified_at, paths)) >= time.time() - since.total_seconds()
    except OSError:
        return True  # reading it will say what is wrong


def _may_break_the_list(folder: Folder) -> bool:
    header = folder.header
    if folder.strays or not is_a_header(header) or bad_header.breaks_the_list(header):
        return True
    with suppress(OSError, DoctorError):
        return not sound.starts_soundly(
            files.head_of(folder.current.found_at, 4096), compressed=folder.current.compressed
        )
    return True


def is_worth_reading(store: Store, folder: Folder, since: timedelta) -> bool:
    paths = [*(log.found_at for log in folder.logs), *store.renamed_logs.get(folder.found_at, ())]
    return has_changed(paths, since) or _may_break_the_list(folder)
