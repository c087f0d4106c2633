"""Finds the sessions on this machine that a text names, by a log's path or by an id."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from sessiondoctor._paths import absolute
from sessiondoctor._store.homes import HomeChoice
from sessiondoctor._store.installations import other_homes
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.layout import LOG_NAME

_MOST_TRIED = 20
_LONGEST_PATH = 2000
_LOG_IN_A_PATH = re.compile(rf"[\\/]{LOG_NAME.pattern}")
# No path of another machine: looking at one would use the network.
_START_OF_A_PATH = re.compile(r"(?<![\w.\\/~-])(?:/(?![\\/])|[A-Za-z]:[\\/]|~[\\/]|[\w.][\w.-]*[\\/])")
_QUOTED_ID = re.compile(r"""(?:session|id) *\\*["']([^"'\\]{1,200})""", re.IGNORECASE)
_BARE_ID = re.compile(r"(?<![\w-])(?:session-[\w-]{1,100}|(?:[a-z]{1,20}-)?[0-9a-f]{8}-[0-9a-f-]{4,28})(?:\.\.\.|…)?")
_CUT_SHORT = re.compile(r"(.*[0-9a-f]{8}.*?)(?:\.\.\.|…)")


def _logs_named_in(text: str) -> Iterator[Path]:
    """A path may hold spaces, so each place where one could start is tried."""
    text = re.sub(r"\\{2,}", r"\\", text).replace("\\/", "/").replace("file:///", "/" if os.name != "nt" else "")
    for name in islice(_LOG_IN_A_PATH.finditer(text), _MOST_TRIED):
        starts = _START_OF_A_PATH.finditer(text, max(name.start() - _LONGEST_PATH, 0), name.start())
        candidates = (absolute(text[start.start() : name.end()]) for start in starts)
        yield from islice(filter(os.path.isfile, candidates), 1)


def _folders_of(session_id: str, inventory: Inventory) -> list[Path]:
    by_id = inventory.folders_by_id
    if cut_short := _CUT_SHORT.fullmatch(session_id):
        found = [folder.path for name in by_id if name.startswith(cut_short[1]) for folder in by_id[name]]
        return found if len(found) == 1 else []
    return [folder.path for name in (session_id, f"session-{session_id}") for folder in by_id.get(name, ())]


def sessions_named_in(readings: Sequence[str], choice: HomeChoice) -> list[Path]:
    """A path says in which home the session is. An id is looked for in the usual homes, one after the other."""
    if logs := [log for text in readings for log in _logs_named_in(text)]:
        return list(dict.fromkeys(logs))
    ids = [found for text in readings for found in (*_QUOTED_ID.findall(text), *_BARE_ID.findall(text))]
    ids = list(dict.fromkeys(ids))[:_MOST_TRIED]
    if not ids:
        return []
    for inventory in map(Inventory, (choice.path, *other_homes(choice))):
        if folders := [folder for session_id in ids for folder in _folders_of(session_id, inventory)]:
            return list(dict.fromkeys(folders))
    return []
