"""Turns what the user typed into logs: homes, folders, files, session ids, exports, standard input."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from msgspec import Struct, field

from sessiondoctor._errors import DoctorError, OverLimit, as_doctor_error
from sessiondoctor._language import tr
from sessiondoctor._limits import MIB
from sessiondoctor._paths import absolute
from sessiondoctor._store import archives, files
from sessiondoctor._store.attachments import ExportImages, images_in_archive
from sessiondoctor._store.files import size_of
from sessiondoctor._store.installations import other_homes
from sessiondoctor._store.inventory import Folder, Store, is_home, is_store_root
from sessiondoctor._store.layout import KEY_NAME, LOG_NAME, LOG_SUFFIXES, default_home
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
from sessiondoctor._words import plural

PathOrId = str | os.PathLike[str]
_NEVER_SEARCHED = (".git", "node_modules", ".venv", "__MACOSX")


class Chosen(Struct):
    """The part of a store that lies under any of `scopes`."""

    store: Store
    excludes: Callable[[Path], bool]
    scopes: set[Path] = field(default_factory=set)

    def includes(self, path: Path) -> bool:
        is_in_scope = any(candidate in self.scopes for candidate in (self.store.root, path, path.parent))
        return is_in_scope and not self.excludes(path)

    @property
    def folders(self) -> list[Folder]:
        return [folder for folder in self.store.folders.values() if self.includes(folder.found_at)]


class Selection(Struct):
    max_size: int
    excludes: Callable[[Path], bool]
    stores: dict[Path, Chosen] = field(default_factory=dict)
    loose: list[Source] = field(default_factory=list)
    unreadable: dict[Path, str] = field(default_factory=dict)
    named_logs: list[Path] = field(default_factory=list)

    def only_source(self) -> Source:
        """For the commands that take one session. An export stands for its top session, and a file for itself."""
        found = [source_of(chosen.store, folder) for chosen in self.stores.values() for folder in chosen.folders]
        is_one_zip = len(self.loose) > 1 and len({source.path for source in self.loose}) == 1
        found += [_top_of_archive(self.loose)] if is_one_zip else self.loose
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

    def _chosen(self, root: Path) -> Chosen:
        same = Path(os.path.realpath(root))
        if same not in self.stores:
            # The real folder behind a linked `sessions` has no caches beside it; the home with the link has.
            own = default_home() / "sessions"
            is_linked_to = not is_home(root.parent) and Path(os.path.realpath(own)) == same
            self.stores[same] = Chosen(Store.read(own if is_linked_to else root, self.max_size), self.excludes)
        return self.stores[same]

    def _choose(self, root: Path, path: Path) -> bool:
        chosen = self._chosen(root)
        store, scope = chosen.store, chosen.store.root / path.relative_to(root)
        chosen.scopes.add(scope)
        entries = (*store.folders, *store.flat_files, *store.links, *store.renamed_logs, *store.unlistable)
        return any(scope in (store.root, entry, entry.parent) for entry in entries)

    def add_session_id(self, text: str) -> None:
        root = default_home() / "sessions"
        chosen = self._chosen(root) if root.is_dir() else None
        folders = list(chosen.store.folders.values()) if chosen else []
        matches = [folder for folder in folders if folder.id == text]
        matches = matches or [folder for folder in folders if folder.id == f"session-{text}"]  # as `list` shows it
        matches = matches or [folder for folder in folders if text in folder.id]
        ids = sorted({folder.id for folder in matches})
        if chosen is None or not ids:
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
        chosen.scopes.update(folder.path for folder in matches)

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
        return self._add_file(path, None, named=True)

    def _search(self, top: Path) -> bool:
        found = False
        images: dict[Path, ExportImages | None] = {}

        def unlistable(error: OSError) -> None:
            self.unreadable[Path(error.filename)] = str(as_doctor_error(error))

        for name, subfolders, names in os.walk(top, onerror=unlistable):
            folder = Path(name)
            if root := next(filter(is_store_root, (folder, folder / "sessions")), None):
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

    def _add_archive(self, archive: Source, *, is_expected: bool) -> bool:
        """An archive that cannot be read is reported only if it `is_expected` to hold logs, or is known to."""
        logs = []
        try:
            if not (logs := archives.logs_in(archive.archive)):
                return False
            entries = archives.entries(archive.archive, self.max_size)
        except (OSError, DoctorError) as error:
            if archive.piped is not None:
                raise
            if logs or is_expected:
                self.unreadable[archive.path] = str(as_doctor_error(error))
            return bool(logs) or is_expected
        images_for = images_in_archive(archive.archive, entries, self.max_size)
        self.loose += (
            archive._replace(size=entry.compress_size, entry=(index, entry.filename), images=images_for(entry))
            for index, entry in logs
        )
        return True

    def add_empty_home(self, path: Path) -> None:
        """Its list of workspaces can keep dsh from starting before there is any session."""
        home = path.parent if path.name == "sessions" else path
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


def _top_of_archive(logs: list[Source]) -> Source:
    """An export has its subagents in deeper folders. A home has them beside the session."""
    depths = [log.entry[1].replace("\\", "/").count("/") if log.entry else 0 for log in logs]
    least = min(depths)
    tops = [log for log, depth in zip(logs, depths, strict=True) if depth == least]
    if len(tops) > 1:
        tops = [log for log in tops if log.header_in_archive().get("origin") != "subagent"] or tops
    if len(tops) > 1:
        sessions = plural(len(tops), "session")
        raise DoctorError(tr("the ZIP file holds {sessions}; unpack it, and name one", sessions=sessions))
    return tops[0]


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


def _refuse_other_archives(name: str, head: bytes) -> None:
    if is_another_archive(name, head):
        raise DoctorError(tr("{name} is an archive, but no ZIP; unpack it, and name what comes out", name=name))


def _refuse_sqlite(folder: Path) -> None:
    if found := databases(folder / "sessions") or databases(folder):
        raise DoctorError(
            tr("the sessions are in dsh's SQLite store, {found}, which the doctor does not read", found=found[0])
        )


def resolve(
    paths: Iterable[PathOrId], max_size: int, *, exclude: Sequence[str] = (), empty_ok: bool = False
) -> Selection:
    texts, root = list(dict.fromkeys(os.fspath(path) for path in paths)), default_home() / "sessions"
    tops = [absolute(""), *(map(absolute, texts) if texts else [root])] if exclude else []
    selection = Selection(max_size, partial(matches_any, globs=exclude, tops=tops))
    if not texts and not root.exists() and not empty_ok:
        _refuse_sqlite(default_home())
        message = tr("there is no dsh store at {root}; name one, or set DSH_HOME", root=root)
        for other in other_homes(default_home())[:1]:
            message = tr("{message}. There is one in {other}", message=message, other=other)
        raise DoctorError(message)
    for text in texts or [str(root)]:
        path = absolute(text)
        try:
            if text == "-":
                found = selection.add_stdin()
            elif text and os.path.lexists(path):
                found = selection.add_path(path)
            elif empty_ok and path in (root, root.parent):  # dsh makes them when it first starts
                found = False
            elif not text or os.sep in text or "/" in text:
                raise DoctorError(tr("{path} does not exist", path=text or tr("an empty path")))
            else:
                selection.add_session_id(text)
                found = True
        except OSError as error:
            raise as_doctor_error(error) from None
        if found:
            continue
        _refuse_sqlite(default_home() if path == root else path)
        if not empty_ok or text == "-" or path.is_file():
            raise DoctorError(tr("{path} holds no dsh session log", path=tr("standard input") if text == "-" else text))
        selection.add_empty_home(path)
    selection.loose = list({(source.path, source.entry): source for source in selection.loose}.values())
    return selection


def whole_store(home: PathOrId | None, max_size: int) -> Store:
    """For the commands that work on one home."""
    selection = resolve([home] if home else [], max_size)
    if selection.loose or len(selection.stores) != 1:
        raise DoctorError(tr("{home} is not a dsh home", home=home))
    return next(iter(selection.stores.values())).store
