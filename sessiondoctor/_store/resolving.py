"""Turns what the user typed into logs: homes, folders, files, session ids, exports, standard input."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from sessiondoctor import _sandbox
from sessiondoctor._errors import DoctorError, OverLimit, as_doctor_error
from sessiondoctor._language import tr
from sessiondoctor._limits import MIB
from sessiondoctor._paths import absolute
from sessiondoctor._store import archives, files, zipped_homes
from sessiondoctor._store.attachment_sources import forget_archives
from sessiondoctor._store.attachments import ExportImages
from sessiondoctor._store.files import real_path, size_of
from sessiondoctor._store.homes import HomeChoice, is_home, locate, store_roots
from sessiondoctor._store.inventory import Inventory
from sessiondoctor._store.layout import KEY_NAME, LOG_NAME, LOG_SUFFIXES
from sessiondoctor._store.listing import Store, is_store_root
from sessiondoctor._store.not_found import (
    no_store,
    refuse_other_archives,
    refuse_sqlite,
    unknown_id,
    with_what_is_out_of_reach,
)
from sessiondoctor._store.recognising import (
    HEAD_BYTES,
    has_dshs_name,
    matches_any,
    may_be_a_broken_log,
    starts_like_an_export,
    starts_with_a_header,
)
from sessiondoctor._store.selection import Chosen, PathOrId, Selection, ZippedHome, ids_matching
from sessiondoctor._store.sources import STDIN, Source
from sessiondoctor._store.temporary import UNPACKED, temporary_folder
from sessiondoctor._store.workspaces import LIST_FILE
from sessiondoctor._store.zipped_homes import Unpacked

if TYPE_CHECKING:
    from zipfile import ZipInfo

_NEVER_SEARCHED = (".git", "node_modules", ".venv", "__MACOSX")


class _Resolver:
    """Adds to a selection what each of the user's words stands for."""

    def __init__(
        self, choice: HomeChoice, max_size: int, excludes: Callable[[Path], bool], temporary: ExitStack
    ) -> None:
        self.selection, self.choice = Selection(), choice
        self._max_size = max_size
        self._excludes = excludes
        self._temporary = temporary  # removes the folders that zipped homes are unpacked into
        self._listed: dict[str, Store] = {}  # by the real path of the root

    def _store_at(self, root: Path) -> Store:
        same = real_path(root)
        if same not in self._listed:
            home, own_root = locate(root, self.choice.known)
            self._listed[same] = Store.read(
                home, own_root, self._max_size, is_bare=not is_home(home, self.choice.known)
            )
        return self._listed[same]

    def _chosen(self, root: Path) -> Chosen:
        store = self._store_at(root)
        return self.selection.stores.setdefault(store.root, Chosen(store, self._excludes))

    def _choose(self, root: Path, path: Path) -> bool:
        chosen = self._chosen(root)
        store, scope = chosen.store, chosen.store.root / path.relative_to(root)
        chosen.scopes.add(scope)
        if folder := store.folders.get(scope):
            chosen.named_ids.add(folder.id)
        entries = (*store.folders, *store.flat_files, *store.links, *store.renamed_logs, *store.unlistable)
        return any(scope in (store.root, entry, entry.parent) for entry in entries)

    @cached_property
    def _places_by_id(self) -> dict[str, list[tuple[Path, Path]]]:
        """The root and the folder of each session of the home."""
        places: dict[str, list[tuple[Path, Path]]] = {}
        for store in map(self._store_at, Inventory(self.choice.path).roots):
            for folder in store.folders.values():
                places.setdefault(folder.id, []).append((store.root, folder.path))
        return places

    def add_session_id(self, text: str) -> None:
        ids = sorted(ids_matching(text, self._places_by_id))
        if not ids:
            raise unknown_id(text, self.choice)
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
        for root, folder in self._places_by_id[ids[0]]:
            chosen = self._chosen(root)
            chosen.scopes.add(folder)
            chosen.named_ids.add(ids[0])

    def add_path(self, path: Path) -> bool:
        """False if it holds no log. What is excluded may hold one."""
        if self._excludes(path):
            return True
        for spelling in dict.fromkeys((path, Path(real_path(path)))):
            if found := _in_store(spelling):
                if found[1] != spelling:
                    self.selection.named_logs.append(spelling)
                return self._choose(*found)
        if path.is_dir():
            return self._search(path)
        self.selection.named_files.add(path)
        return self._add_file(path, None, named=True)

    def note_whole_home(self, inventory: Inventory) -> None:
        if inventory.home not in self.selection.whole_homes:
            self.selection.whole_homes.append(inventory.home)
            self.selection.out_of_reach |= dict.fromkeys(inventory.stores_out_of_reach, inventory.home)

    def _add_stores_at(self, folder: Path) -> bool | None:
        """Adds the folder if it is a store, or else its stores. Says whether they hold a log, or None for no store."""
        if is_store_root(folder):
            return self._choose(folder, folder)
        inventory = Inventory(folder)
        roots = list(filter(is_store_root, inventory.roots))
        if roots or is_home(folder, self.choice.known):
            self.note_whole_home(inventory)
        return any([self._choose(root, root) for root in roots]) if roots else None  # noqa: C419 (each is chosen)

    def _search(self, top: Path) -> bool:
        found = False
        images: dict[Path, ExportImages | None] = {}

        def unlistable(error: OSError) -> None:
            self.selection.unreadable[Path(error.filename)] = str(as_doctor_error(error))

        for name, subfolders, names in os.walk(top, onerror=unlistable):
            folder = Path(name)
            if (has_logs := self._add_stores_at(folder)) is not None:
                found |= has_logs
                subfolders.clear()
                continue
            is_export = any(map(LOG_NAME.fullmatch, names))
            has_media = is_export and "media" in subfolders
            images[folder] = (
                ExportImages.named(os.listdir(folder / "media")) if has_media else images.get(folder.parent)
            )
            skipped = _NEVER_SEARCHED + (("media", "files") if is_export else ())
            excluded = {entry for entry in (*subfolders, *names) if self._excludes(folder / entry)}
            found |= bool(excluded)
            subfolders[:] = sorted(set(subfolders).difference(skipped, excluded))
            for file in sorted(set(names) - excluded):
                found |= self._add_file(folder / file, images[folder], named=False)
        return found or bool(self.selection.unreadable)

    def _add_file(self, path: Path, images: ExportImages | None, *, named: bool) -> bool:
        """In a folder, only one of dsh's own names or a header makes a log. Any other file is passed over."""
        is_expected = named or has_dshs_name(path.name)
        try:
            with files.open_regular(path) as file:
                head = file.read(HEAD_BYTES)
        except (OSError, DoctorError) as error:
            if is_expected:
                self.selection.unreadable[path] = str(as_doctor_error(error))
            return is_expected
        if head.startswith(archives.MAGIC):
            is_expected = is_expected or starts_like_an_export(head)
            return (named or path.suffix.lower() == ".zip") and self._add_archive(Source(path), is_expected=is_expected)
        if named:
            refuse_other_archives(path.name, head)
        is_log = LOG_NAME.fullmatch(path.name) or starts_with_a_header(head)
        if is_log or (named and may_be_a_broken_log(path.name, head)):
            self.selection.loose.append(Source(path, size_of(path), images=images))
        elif is_expected and not named:
            self.selection.unreadable[path] = tr("it has the name of an export, but is no ZIP file")
        else:
            return False
        return True

    def _add_zipped_homes(self, archive: Source, entries: list["ZipInfo"]) -> Collection[int]:
        """Returns the positions of the entries that belong to them."""
        if not (roots := zipped_homes.roots_in(entries)):
            return ()
        scratch = self._temporary.enter_context(temporary_folder(UNPACKED))
        unpacked = Unpacked(archive.path, scratch / "entries")
        paths = zipped_homes.unpack(archive.archive, entries, unpacked.top)
        self.selection.zipped_homes.append(ZippedHome(archive.archive, unpacked, paths))
        for names in roots:
            root = unpacked.top.joinpath(*names)
            homes_first = sorted(root.parents[:3], key=lambda above: not is_home(above))
            home = next((above for above in homes_first if root in store_roots(above)), root.parent)
            store = Store.read(home, root, self._max_size, unpacked, is_bare=not is_home(home))
            self.selection.stores[root] = Chosen(store, _never, {root})
            self.selection.whole_homes += [home] if root.parent == home else []
        return paths.keys()

    def _add_archive(self, archive: Source, *, is_expected: bool) -> bool:
        """An archive that cannot be read is reported only if it `is_expected` to hold logs, or is known to."""
        logs = []
        try:
            if not (logs := archives.logs_in(archive.archive)):
                return False
            entries = archives.entries(archive.archive, self._max_size)
            in_homes = self._add_zipped_homes(archive, entries)
        except (OSError, DoctorError) as error:
            if archive.piped is not None:
                raise
            if logs or is_expected:
                self.selection.unreadable[archive.path] = str(as_doctor_error(error))
            return bool(logs) or is_expected
        images = ExportImages.named(entry.filename for entry in entries)
        self.selection.loose += (
            archive._replace(size=entry.compress_size, entry=(index, entry.filename), images=images)
            for index, entry in logs
            if index not in in_homes
        )
        return True

    def add_empty_home(self, path: Path) -> None:
        """Its list of workspaces can keep dsh from starting before there is any session."""
        is_a_root = path.name == "sessions" or path in store_roots(self.choice.path)
        home = locate(path, self.choice.known)[0] if is_a_root else path
        if (home / LIST_FILE).exists():
            self._choose(home / "sessions", home / "sessions")

    def add_stdin(self) -> bool:
        pieces = iter(lambda: sys.stdin.buffer.read(MIB), b"")
        piped = b"".join(islice(pieces, self._max_size // MIB + 1))
        if len(piped) > self._max_size:
            raise OverLimit(tr("standard input is larger than the size limit; --max-size raises the limit"))
        source = Source(STDIN, len(piped), piped=piped)
        if piped.startswith(archives.MAGIC):
            return self._add_archive(source, is_expected=True)
        refuse_other_archives(tr("standard input"), piped)
        if piped:
            self.selection.loose.append(source)
        return bool(piped)


def _never(path: Path) -> bool:
    return False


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


def _add(resolver: _Resolver, text: str, *, empty_ok: bool) -> None:
    path, usual = absolute(text), resolver.choice.path / "sessions"
    if text == "-":
        found = resolver.add_stdin()
    elif text and os.path.lexists(path):
        found = resolver.add_path(path)
    elif empty_ok and path in (usual, usual.parent):  # dsh makes them when it first starts
        found = False
    elif (os.sep in text or "/" in text) and _sandbox.may_hide(path):
        raise DoctorError(_sandbox.unseen(text))
    elif not text or os.sep in text or "/" in text:
        raise DoctorError(tr("{path} does not exist", path=text or tr("an empty path")))
    else:
        resolver.add_session_id(text)
        found = True
    if found:
        return
    refuse_sqlite(usual.parent if path == usual else path)
    if not empty_ok or text == "-" or path.is_file():
        message = tr("{path} holds no dsh session log", path=tr("standard input") if text == "-" else text)
        raise with_what_is_out_of_reach(message, resolver.selection.out_of_reach)
    resolver.add_empty_home(path)


def _add_all(resolver: _Resolver, texts: list[str], *, empty_ok: bool) -> None:
    try:
        for text in texts:
            _add(resolver, text, empty_ok=empty_ok)
    except OSError as error:
        raise as_doctor_error(error) from None
    selection = resolver.selection
    selection.loose = list({(source.path, source.entry): source for source in selection.loose}.values())


def _default_roots(inventory: Inventory, choice: HomeChoice, *, empty_ok: bool) -> list[Path]:
    home, roots = inventory.home, inventory.roots
    if len(roots) > 1:
        return list(filter(is_store_root, roots)) or roots[:1]
    if roots or empty_ok:
        return roots or [home / "sessions"]
    raise no_store(inventory, choice)


@contextmanager
def resolve_targets(
    paths: Iterable[PathOrId], choice: HomeChoice, max_size: int, *, exclude: Sequence[str] = (), empty_ok: bool = False
) -> Iterator[Selection]:
    """Its archives can be read until the block ends."""
    texts = list(dict.fromkeys(os.fspath(path) for path in paths))
    whole_home = None if texts else Inventory(choice.path)
    if whole_home:
        texts = list(map(str, _default_roots(whole_home, choice, empty_ok=empty_ok)))
    tops = [absolute(""), *map(absolute, texts)] if exclude else []
    with ExitStack() as temporary:
        resolver = _Resolver(choice, max_size, partial(matches_any, globs=exclude, tops=tops), temporary)
        try:
            if whole_home:
                resolver.note_whole_home(whole_home)
            _add_all(resolver, texts, empty_ok=empty_ok)
            yield resolver.selection
        finally:
            forget_archives()
