"""An attachment goes only with a removed session that cited it, and only if nothing else can need it."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sessiondoctor._codec.slices import chunks
from sessiondoctor._errors import EXTERNAL, ChangedMeanwhile, DoctorError
from sessiondoctor._language import tr
from sessiondoctor._store import files, prunable, session_data
from sessiondoctor._store.attachments import attachments_in
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.prunable import Kept, Prunable
from sessiondoctor._store.reading import read_whole, readable_lines
from sessiondoctor._store.removals import Removals

_DIGEST_LENGTH = 64
_NAME = re.compile(rb"[0-9a-f]{64,}|" + session_data.SPILL_FOLDER.pattern)


def digests_cited_in(folders: Iterable[Path], max_size: int) -> set[str]:
    digests: set[str] = set()
    for log in (log for folder in folders for log in prunable.logs_under(folder)):
        with suppress(*EXTERNAL):  # then its attachments stay
            digests |= {wanted.digest for wanted in attachments_in(readable_lines(log, max_size))}
    return digests


def _texts_of(path: Path, max_size: int) -> Iterator[bytes]:
    if not prunable.is_named_like_a_log(path):
        tail = b""
        for chunk in chunks(files.slices(path)):
            yield tail + chunk
            tail = chunk[-_DIGEST_LENGTH:]
    elif text := read_whole(path, max_size):
        yield from text.lines
    else:
        raise DoctorError(tr("{path} cannot be read whole", path=path))


def _refuse_a_partial_view(inventory: Inventory, removals: Removals) -> None:
    for place in inventory.out_of_reach:
        raise DoctorError(tr("a store is out of reach: {place}", place=place.with_its_path()))
    for setting in (setting for setting in inventory.settings if setting.kind == "relative"):
        raise DoctorError(
            tr("dsh may have made a store {root} in any folder that it was started in", root=setting.spelling)
        )
    # An empty store inside the home may be a mount point too. The cache then knows sessions that no store has.
    for store in (store for store in inventory.stores if not store.folders):
        for session_id in session_data.cached_sessions(store.home) - inventory.folders_by_id.keys():
            if not removals.has(session_id):
                raise DoctorError(tr("the store {root} is empty, and its disk may not be mounted", root=store.root))


def cited_among(
    names: Collection[str], inventory: Inventory, removals: Removals, going: Collection[Path], max_size: int
) -> set[str]:
    """The digests and spill folders that a file names which is not `going`. Raises DoctorError if that is unknown.

    A name counts wherever it stands, since a tool's call may name an attached file by its path.
    """
    _refuse_a_partial_view(inventory, removals)
    wanted, cited = {name.encode() for name in names}, set[bytes]()
    as_they_were = prunable.files_that_may_cite(inventory)
    for path in (path for path in as_they_were if not any(each in going for each in (path, *path.parents))):
        for found in (found for text in _texts_of(path, max_size) for found in _NAME.findall(text)):
            cited |= {name for name in wanted if name in found} if len(found) > _DIGEST_LENGTH else {found} & wanted
    if prunable.files_that_may_cite(inventory) != as_they_were:
        raise ChangedMeanwhile
    return {name.decode() for name in cited}


def judge_attachments(
    home: Path, digests: Iterable[str], others: list[Path], before: float
) -> Iterator[Prunable | Kept]:
    """For those that only removed sessions cite. All the paths of one attachment go together.

    `others` are the homes that may share them through a link.
    """
    for paths in (prunable.files_of_attachment(home, digest) for digest in sorted(digests)):
        if link := next(filter(None, (prunable.link_leading_to(path, home, others) for path in paths)), None):
            yield Kept(paths[0], tr("the link {link} leads to it, so another home may need it", link=link))
        elif any(files.modified_at(path) > before for path in paths):
            yield Kept(paths[0], tr("it was stored again lately"))
        else:
            yield from (Prunable("attachment", path, files.size_of(path)) for path in paths)
