"""Turns what the user typed into logs: homes, folders, files, session ids, exports, standard input."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, field

from sessiondoctor._errors import DoctorError, OverLimit, as_doctor_error
from sessiondoctor._language import tr
from sessiondoctor._limits import MIB
from sessiondoctor._paths import absolute
from sessiondoctor._store import archives, files, zipped_homes
from sessiondoctor._store.attachment_sources import forget_archives
from sessiondoctor._store.attachments import ExportImages
from sessiondoctor._store.files import size_of
from sessiondoctor._store.homes import existing_roots, locate, store_roots
from sessiondoctor._store.installations import other_homes
from sessiondoctor._store.inventory import Folder, Store, is_store_root
from sessiondoctor._store.layout import KEY_NAME, LOG_NAME, LOG_SUFFIXES, SUBAGENTS_FOLDER, default_home
from sessiondoctor._store.recognising import (
    HEAD_BYTES,
    has_dshs_name,
    is_another_archive,
    matches_any,
    may_be_a_broken_log,
    starts_like_an_export,
    starts_with_a_header,
)
from sessiondoctor._store.sources import STDIN, Source, source_of
from sessiondoctor._store.sqlite import databases
from sessiondoctor._store.workspaces import LIST_FILE
from sessiondoctor._store.zipped_homes import Unpacked
from sessiondoctor._words import plural

if TYPE_CHECKING:
    from zipfile import ZipInfo

PathOrId = str | os.PathLike[str]
_NEVER_SEARCHED = (".git", "node_modules", ".venv", "__MACOSX")


class Chosen(Struct):
    """The part of a store that lies under any of `scopes`."""

    store: Store
    excludes: Callable[[Path], bool]
    scopes: set[Path] = field(default_factory=set)
    named_ids: set[str] = field(default_factory=set)  # of the sessions that were named one by one

    def includes(self, path: Path) -> bool:
        is_in_scope = any(candidate in self.scopes for candidate in (self.store.root, path, path.parent))
        return is_in_scope and not self.excludes(path)

    @property
    def folders(self) -> list[Folder]:
        return [folder for folder in self.store.folders.values() if self.includes(folder.found_at)]


class ZippedHome(NamedTuple):
    archive: archives.Archive
    unpacked: Unpacked
    paths: dict[int, Path]  # by the position of the entry


class Selection(Struct):
    max_size: int
    excludes: Callable[[Path], bool]
    stores: dict[Path, Chosen] = field(default_factory=dict)
    loose: list[Source] = field(default_factory=list)
    unreadable: dict[Path, str] = field(default_factory=dict)
    named_logs: list[Path] = field(default_factory=list)  # in a store
    named_files: set[Path] = field(default_factory=set)  # outside any
    zipped_homes: list[ZippedHome] = field(default_factory=list)
    _listed: dict[str, Store] = field(default_factory=dict)  # by the real path of the root
    _temporary: ExitStack = field(default_factory=ExitStack)

    def close(self) -> None:
        forget_archives()
        self._temporary.close()

    @property
    def outside_homes(self) -> list[Path]:
        """The files that no command changes in place."""
        return [*(source.path for source in self.loose), *(zipped.unpacked.zip_file for zipped in self.zipped_homes)]

    def only_source(self) -> Source:
        """For the commands that take one session. An export stands for its top session, and a file for itself."""
        found = [source_of(chosen.store, folder) for chosen in self.stores.values() for folder in chosen.folders]
        found += self.loose
        if len(found) > 1 and len({source.origin for source in found}) == 1:
            found = [_top_of_archive(found)]
        elif self.loose and not self.stores:
            found = _top_of_unpacked_export(found)
        if len(found) != 1:
            raise DoctorError(
                next(
                    iter(self.unreadable.values()),
                    tr("name one session, not {number}; `doctor list` shows them", number=len(found)),
                )
            )
        if self.named_logs and self.named_logs != [found[0].path]:
            return found[0]._replace(path=self.named_logs[0], stored=None)
        return found[0]

    def _store_at(self, root: Path) -> Store:
        same = os.path.realpath(root)
        if same not in self._listed:
            self._listed[same] = Store.read(*locate(root), self.max_size)
        return self._listed[same]

    def _chosen(self, root: Path) -> Chosen:
        store = self._store_at(root)
        return self.stores.setdefault(store.root, Chosen(store, self.excludes))

    def _choose(self, root: Path, path: Path) -> bool:
        chosen = self._chosen(root)
        store, scope = chosen.store, chosen.store.root / path.relative_to(root)
        chosen.scopes.add(scope)
        if folder := store.folders.get(scope):
            chosen.named_ids.add(folder.id)
        entries = (*store.folders, *store.flat_files, *store.links, *store.renamed_logs, *store.unlistable)
        return any(scope in (store.root, entry, entry.parent) for entry in entries)

    def add_session_id(self, text: str) -> None:
        root = store_roots(default_home())[0]
        stores = map(self._store_at, existing_roots(default_home()))
        folders = {folder: store for store in stores for folder in store.folders.values()}
        ids = sorted(ids_matching(text, {folder.id for folder in folders}))
        if not ids:
            raise DoctorError(tr("{text} is neither a path nor the id of a session in {root}", text=text, root=root))
        if len(ids) > 1:
            shown = ids if len(ids) <= 5 else [*ids[:5], "..."]
            raise DoctorError(
                tr(
                    "{text} is part of {number} session ids: {names}",
                    text=text,
                    number=len(ids),
                    names=", ".join(shown),
                )
            )
        for folder in (folder for folder in folders if folder.id in ids):
            chosen = self._chosen(folders[folder].root)
            chosen.scopes.add(folder.path)
            chosen.named_ids.add(folder.id)

    def add_path(self, path: Path) -> bool:
        """False if it holds no log. What is excluded may hold one."""
        if self.excludes(path):
            return True
        for spelling in dict.fromkeys((path, Path(os.path.realpath(path)))):
            if found := _in_store(spelling):
                if found[1] != spelling:
                    self.named_logs.append(spelling)
                return self._choose(*found)
        if path.is_dir():
            return self._search(path)
        self.named_files.add(path)
        return self._add_file(path, None, named=True)

    def _search(self, top: Path) -> bool:
        found = False
        images: dict[Path, ExportImages | None] = {}

        def unlistable(error: OSError) -> None:
            self.unreadable[Path(error.filename)] = str(as_doctor_error(error))

        for name, subfolders, names in os.walk(top, onerror=unlistable):
            folder = Path(name)
            if roots := _stores_at(folder):
                for root in roots:
                    found |= self._choose(root, root)
                subfolders.clear()
                continue
            is_export = any(map(LOG_NAME.fullmatch, names))
            has_media = is_export and "media" in subfolders
            images[folder] = (
                ExportImages.named(os.listdir(folder / "media")) if has_media else images.get(folder.parent)
            )
            skipped = _NEVER_SEARCHED + (("media", "files") if is_export else ())
            excluded = {entry for entry in (*subfolders, *names) if self.excludes(folder / entry)}
            found |= bool(excluded)
            subfolders[:] = sorted(set(subfolders).difference(skipped, excluded))
            for file in sorted(set(names) - excluded):
                found |= self._add_file(folder / file, images[folder], named=False)
        return found or bool(self.unreadable)

    def _add_file(self, path: Path, images: ExportImages | None, *, named: bool) -> bool:
        """In a folder, only one of dsh's own names or a header makes a log. Any other file is passed over."""
        is_expected = named or has_dshs_name(path.name)
        try:
            with files.open_regular(path) as file:
                head = file.read(HEAD_BYTES)
        except (OSError, DoctorError) as error:
            if is_expected:
                self.unreadable[path] = str(as_doctor_error(error))
            return is_expected
        if head.startswith(archives.MAGIC):
            is_expected = is_expected or starts_like_an_export(head)
            return (named or path.suffix.lower() == ".zip") and self._add_archive(Source(path), is_expected=is_expected)
        if named:
            _refuse_other_archives(path.name, head)
        is_log = LOG_NAME.fullmatch(path.name) or starts_with_a_header(head)
        if is_log or (named and may_be_a_broken_log(path.name, head)):
            self.loose.append(Source(path, size_of(path), images=images))
        elif is_expected and not named:
            self.unreadable[path] = tr("it has the name of an export, but is no ZIP file")
        else:
            return False
        return True

    def _add_zipped_homes(self, archive: Source, entries: list["ZipInfo"]) -> Collection[int]:
        """Returns the positions of the entries that belong to them."""
        if not (roots := zipped_homes.roots_in(entries)):
            return ()
        import tempfile

        scratch = self._temporary.enter_context(tempfile.TemporaryDirectory(prefix=zipped_homes.FOLDER_PREFIX))
        unpacked = Unpacked(archive.path, absolute(scratch) / "entries")
        paths = zipped_homes.unpack(archive.archive, entries, unpacked.top)
        self.zipped_homes.append(ZippedHome(archive.archive, unpacked, paths))
        for names in roots:
            root = unpacked.top.joinpath(*names)
            home = next((above for above in root.parents[:3] if root in store_roots(above)), root.parent)
            store = Store.read(home, root, self.max_size, unpacked)
            self.stores[root] = Chosen(store, _never, {root})
        return paths.keys()

    def _add_archive(self, archive: Source, *, is_expected: bool) -> bool:
        """An archive that cannot be read is reported only if it `is_expected` to hold logs, or is known to."""
        logs = []
        try:
            if not (logs := archives.logs_in(archive.archive)):
                return False
            entries = archives.entries(archive.archive, self.max_size)
            in_homes = self._add_zipped_homes(archive, entries)
        except (OSError, DoctorError) as error:
            if archive.piped is not None:
                raise
            if logs or is_expected:
                self.unreadable[archive.path] = str(as_doctor_error(error))
            return bool(logs) or is_expected
        images = ExportImages.named(entry.filename for entry in entries)
        self.loose += (
            archive._replace(size=entry.compress_size, entry=(index, entry.filename), images=images)
            for index, entry in logs
            if index not in in_homes
        )
        return True

    def add_empty_home(self, path: Path) -> None:
        """Its list of workspaces can keep dsh from starting before there is any session."""
        home = locate(path)[0] if path.name == "sessions" or path in store_roots(default_home()) else path
        if (home / LIST_FILE).exists():
            self._choose(home / "sessions", home / "sessions")

    def add_stdin(self) -> bool:
        pieces = iter(lambda: sys.stdin.buffer.read(MIB), b"")
        piped = b"".join(islice(pieces, self.max_size // MIB + 1))
        if len(piped) > self.max_size:
            raise OverLimit(tr("standard input is larger than the size limit; --max-size raises the limit"))
        source = Source(STDIN, len(piped), piped=piped)
        if piped.startswith(archives.MAGIC):
            return self._add_archive(source, is_expected=True)
        _refuse_other_archives(tr("standard input"), piped)
        if piped:
            self.loose.append(source)
        return bool(piped)


def ids_matching(text: str, ids: set[str]) -> set[str]:
    """The id itself, or as `list` shows it, or else all that it is a part of."""
    return ids & {text} or ids & {f"session-{text}"} or {session_id for session_id in ids if text in session_id}


def _never(path: Path) -> bool:
    return False


def _top_of_archive(logs: list[Source]) -> Source:
    """An export has its subagents in deeper folders. A home has them beside the session."""
    depths = [log.entry[1].replace("\\", "/").count("/") if log.entry else 0 for log in logs]
    least = min(depths)
    tops = [log for log, depth in zip(logs, depths, strict=True) if depth == least]
    if len(tops) > 1:
        tops = [log for log in tops if log.header().get("origin") != "subagent"] or tops
    if len(tops) > 1:
        sessions = plural(len(tops), "session")
        raise DoctorError(tr("the ZIP file holds {sessions}; unpack it, and name one", sessions=sessions))
    return tops[0]


def _top_of_unpacked_export(logs: list[Source]) -> list[Source]:
    """All of them, if they are no export."""
    top = min(logs, key=lambda source: len(source.path.parts))
    below = top.path.with_name(SUBAGENTS_FOLDER)
    return [top] if all(source is top or below in source.path.parents for source in logs) else logs


def _in_store(path: Path) -> tuple[Path, Path] | None:
    """The root of the store that a path is in, and the part of the store that it names."""
    if LOG_NAME.fullmatch(path.name):
        depths: Iterable[tuple[int, Path]] = [(3, path.parent), (2, path)]
    elif path.is_dir():
        depths = [(0, path), (1, path), (2, path)]
    else:
        depths = [(2, path)] if path.name.endswith(LOG_SUFFIXES) else []
    chain = [path, *path.parents]
    for depth, scope in depths:
        if depth >= len(chain):
            continue
        is_named_so = depth == 0 or chain[depth].name == "sessions" or KEY_NAME.fullmatch(chain[depth - 1].name)
        if is_named_so and is_store_root(chain[depth]):
            return chain[depth], scope
    return None


def _stores_at(folder: Path) -> list[Path]:
    """The folder itself, or those that it is the home of."""
    return [folder] if is_store_root(folder) else list(filter(is_store_root, store_roots(folder)))


def _refuse_other_archives(name: str, head: bytes) -> None:
    if is_another_archive(name, head):
        raise DoctorError(tr("{name} is an archive, but no ZIP; unpack it, and name what comes out", name=name))


def _refuse_sqlite(folder: Path) -> None:
    if found := databases(folder / "sessions") or databases(folder):
        raise DoctorError(
            tr("the sessions are in dsh's SQLite store, {found}, which the doctor does not read", found=found[0])
        )


def _add(selection: Selection, text: str, *, empty_ok: bool) -> None:
    path, usual = absolute(text), default_home() / "sessions"
    if text == "-":
        found = selection.add_stdin()
    elif text and os.path.lexists(path):
        found = selection.add_path(path)
    elif empty_ok and path in (usual, usual.parent):  # dsh makes them when it first starts
        found = False
    elif not text or os.sep in text or "/" in text:
        raise DoctorError(tr("{path} does not exist", path=text or tr("an empty path")))
    else:
        selection.add_session_id(text)
        found = True
    if found:
        return
    _refuse_sqlite(default_home() if path == usual else path)
    if not empty_ok or text == "-" or path.is_file():
        raise DoctorError(tr("{path} holds no dsh session log", path=tr("standard input") if text == "-" else text))
    selection.add_empty_home(path)


def _default_roots(*, empty_ok: bool) -> list[Path]:
    home = default_home()
    roots = existing_roots(home)
    if len(roots) > 1:
        return list(filter(is_store_root, roots)) or roots[:1]
    if roots or empty_ok:
        return roots or [home / "sessions"]
    _refuse_sqlite(home)
    message = tr("there is no dsh store at {root}; name one, or set DSH_HOME", root=store_roots(home)[0])
    for other in other_homes(home)[:1]:
        message = tr("{message}. There is one in {other}", message=message, other=other)
    raise DoctorError(message)


@contextmanager
def resolved(
    paths: Iterable[PathOrId], max_size: int, *, exclude: Sequence[str] = (), empty_ok: bool = False
) -> Iterator[Selection]:
    """Its archives can be read until the block ends."""
    texts = list(dict.fromkeys(os.fspath(path) for path in paths)) or list(map(str, _default_roots(empty_ok=empty_ok)))
    tops = [absolute(""), *map(absolute, texts)] if exclude else []
    with closing(Selection(max_size, partial(matches_any, globs=exclude, tops=tops))) as selection:
        try:
            for text in texts:
                _add(selection, text, empty_ok=empty_ok)
        except OSError as error:
            raise as_doctor_error(error) from None
        selection.loose = list({(source.path, source.entry): source for source in selection.loose}.values())
        yield selection
