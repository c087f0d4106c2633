"""File operations that survive a crash at any point, and leave a store usable by the person who owns it."""

import glob
import os
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path

from sessiondoctor._codec.slices import Slices, chunks
from sessiondoctor._errors import ChangedMeanwhile, DoctorError, OverLimit
from sessiondoctor._language import tr
from sessiondoctor._limits import MIB
from sessiondoctor._paths import long_spelling

_BINARY = getattr(os, "O_BINARY", 0)
_READ_AT_ONCE = 2 * MIB


def sha256(data: Slices) -> str:
    import hashlib

    digest = hashlib.sha256()
    for chunk in chunks(data):
        digest.update(chunk)
    return digest.hexdigest()


def _hash_of_open(file: BufferedReader) -> str:
    import hashlib

    return hashlib.file_digest(file, "sha256").hexdigest()


def open_regular(path: Path) -> BufferedReader:
    """Opening a FIFO would otherwise wait for ever."""
    descriptor = os.open(path, os.O_RDONLY | _BINARY | getattr(os, "O_NONBLOCK", 0))
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise DoctorError(tr("{path} is not a regular file", path=path))
    return open(descriptor, "rb")


def read(path: Path, max_size: int = sys.maxsize) -> bytes:
    with open_regular(path) as file:
        if os.fstat(file.fileno()).st_size > max_size:
            raise OverLimit(tr("it is larger than the size limit; --max-size raises the limit"))
        return file.read()


class FileSlices:
    """A file's bytes, read only when they are asked for. It is not kept open, since on Windows that would block dsh.

    Raises ChangedMeanwhile if a slice differs from what it was when it was first read.
    """

    def __init__(self, path: Path, size: int, moves_to: Path | None = None) -> None:
        self._path, self._size, self._moves_to = path, size, moves_to
        self._checksums: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        if self._moves_to and not os.path.lexists(self._path):
            self._path = self._moves_to
        with open_regular(self._path) as file:
            file.seek(start)
            data = file.read(stop - start)
        checksum = zlib.crc32(data)
        if len(data) != stop - start or self._checksums.setdefault((start, stop), checksum) != checksum:
            raise ChangedMeanwhile
        return data


def exists(path: Path) -> bool:
    """A link counts, wherever it leads."""
    return os.path.lexists(path)


def is_file(path: Path) -> bool:
    return os.path.isfile(path)


def is_folder(path: Path | str) -> bool:
    return os.path.isdir(path)


def has_entries(folder: Path) -> bool:
    return os.path.isdir(folder) and any(folder.iterdir())


def is_same_folder(one: Path, other: Path) -> bool:
    return one.is_dir() and one.samefile(other)


def lies_in(path: Path, folder: Path | str) -> bool:
    """Whether it is the folder or is under it, once links are followed."""
    return Path(real_path(path)).is_relative_to(real_path(folder))


def modified_at(path: Path) -> float:
    return path.stat().st_mtime


def head_of(path: Path, size: int) -> bytes:
    with open_regular(path) as file:
        return file.read(size)


def bytes_under(folder: Path) -> int:
    return sum(size_of(Path(parent, name)) for parent, _, names in os.walk(folder) for name in names)


def size_of(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def slices(path: Path, max_size: int = sys.maxsize, moves_to: Path | None = None) -> Slices:
    """A small file is read at once, and a large one as it is needed: at `moves_to`, once it has been moved there."""
    size = size_of(path)
    return FileSlices(path, size, moves_to) if _READ_AT_ONCE < size <= max_size else read(path, max_size)


def read_if_present(path: Path) -> bytes | None:
    try:
        return read(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def hash_of(path: Path) -> str | None:
    try:
        with open_regular(path) as file:
            return _hash_of_open(file)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # there, fsync leaves the data in the drive's own cache
        import fcntl

        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def is_root() -> bool:
    return sys.platform != "win32" and os.geteuid() == 0


def _hand_over(target: int | Path, owner: os.stat_result) -> None:
    if sys.platform != "win32" and ((own := os.stat(target)).st_uid, own.st_gid) != (owner.st_uid, owner.st_gid):
        try:
            os.chown(target, owner.st_uid, owner.st_gid)
        except PermissionError:
            if own.st_uid != owner.st_uid:  # the owner would be locked out; another group harms nobody
                raise


def make_folder(folder: Path, *, exclusive: bool = False) -> None:
    if not folder.parent.is_dir():
        make_folder(folder.parent)
    if exclusive or not folder.is_dir():
        # On Windows, 0o700 in an elevated terminal would admit administrators only, and so lock dsh out.
        folder.mkdir(0o777 if sys.platform == "win32" else 0o700, exist_ok=not exclusive)
        sync_folder(folder.parent)
    # Also if it was there already: a crash may have come between these two steps.
    if is_root() and folder.lstat().st_uid == 0 and not folder.is_symlink():
        _hand_over(folder, folder.parent.stat())


@contextmanager
def _staged(path: Path, data: Slices, like: os.stat_result | None, owner: os.stat_result | None) -> Iterator[Path]:
    """dsh ignores the name. It is always the same, so a rerun clears what a crash left."""
    staging = path.with_name(path.name + ".doctor.tmp")
    staging.unlink(missing_ok=True)
    try:
        with open(os.open(staging, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o600), "wb") as file:
            if owner:
                _hand_over(file.fileno(), owner)
            for chunk in chunks(data):
                file.write(chunk)
            file.flush()
            if like and sys.platform != "win32":
                os.fchmod(file.fileno(), stat.S_IMODE(like.st_mode))
                os.utime(file.fileno(), ns=(like.st_atime_ns, like.st_mtime_ns))
            _sync(file.fileno())
        if like and sys.platform == "win32":
            os.utime(staging, ns=(like.st_atime_ns, like.st_mtime_ns))
        yield staging
    finally:
        with suppress(OSError):
            staging.unlink(missing_ok=True)


def create(path: Path, data: Slices, like: Path | None = None, confirm: Callable[[], None] | None = None) -> None:
    """Publish a whole file, never over another. `confirm` may raise at the last moment."""
    model = like.stat() if like else None
    with _staged(path, data, model, model or path.parent.stat()) as staging:
        if confirm:
            confirm()
        if sys.platform == "win32":
            os.rename(staging, path)  # refuses to overwrite there, and works without hard links
        else:
            os.link(staging, path)
    sync_folder(path.parent)


def put(path: Path, data: Slices, *, for_folder_owner: bool = True) -> None:
    """Publish a whole file under a name that nobody else writes to."""
    with _staged(path, data, None, path.parent.stat() if for_folder_owner else None) as staging:
        os.replace(staging, path)
    sync_folder(path.parent)


def copy(path: Path, destination: Path, expected: str) -> None:
    """Keep a file's bytes, which must still have the expected hash."""
    data = slices(path)
    if sha256(data) != expected:
        raise ChangedMeanwhile
    put(destination, data)


def _replace_once_closed(staging: Path, path: Path, expected: str) -> None:
    """On Windows any reader, such as another doctor or a virus scanner, blocks the rename for a moment."""
    for pause in 0.01, 0.05, 0.2, 0.5:
        with suppress(PermissionError):
            os.replace(staging, path)
            return
        time.sleep(pause)
        if hash_of(path) != expected:
            raise ChangedMeanwhile
    os.replace(staging, path)


def _replace_on_windows(staging: Path, path: Path, expected: str, size: int) -> bytes:
    """Returns what was appended meanwhile. The old file cannot stay open for that, so it gets a second name."""
    second_name = path.with_name(path.name + ".doctor.old.tmp")
    second_name.unlink(missing_ok=True)
    with suppress(OSError):  # FAT has no hard links
        os.link(path, second_name)
    try:
        _replace_once_closed(staging, path, expected)
        with suppress(FileNotFoundError), open_regular(second_name) as old:
            old.seek(size)
            return old.read()
        return b""
    finally:
        with suppress(OSError):
            second_name.unlink()


def replace(path: Path, data: Slices, expected: str) -> bool:
    """Swap a file's bytes if they still have the expected hash. True if rows arrived too late, and were kept."""
    path = Path(real_path(path)) if path.is_symlink() else path  # a link stays a link
    model = path.stat()
    with _staged(path, data, model, model) as staging, open_regular(path) as old:
        if _hash_of_open(old) != expected:
            raise ChangedMeanwhile
        if sys.platform == "win32":
            old.close()  # an open file cannot be replaced there, by us or under a writer
            late = _replace_on_windows(staging, path, expected, model.st_size)
        else:
            os.replace(staging, path)
            late = old.read()  # old dsh takes no lock, and may have appended in the instant since the hash
    if late:
        with open(path, "ab") as file:
            file.write(late)
            file.flush()
            _sync(file.fileno())
    sync_folder(path.parent)
    return bool(late)


def move(source: Path, destination: Path) -> None:
    if os.path.lexists(destination):
        raise DoctorError(tr("{destination} is in the way", destination=destination))
    make_folder(destination.parent)
    os.rename(source, destination)
    for folder in {source.parent, destination.parent}:
        sync_folder(folder)


def remove(path: Path, expected: str) -> None:
    if hash_of(path) != expected:
        raise ChangedMeanwhile
    path.unlink()
    sync_folder(path.parent)


def delete(path: Path) -> None:
    """A file, or a folder with all in it. A run's records go first, so that no undo relies on half a backup."""
    import shutil

    if path.is_dir() and not path.is_symlink():
        for record in (*path.glob("record.json"), *path.glob("*/record.json")):
            record.unlink()
        shutil.rmtree(path)
    else:
        if sys.platform == "win32":
            path.chmod(stat.S_IWRITE)  # dsh makes its attachments read-only
        path.unlink()


def free_name(path: Path, exists: Callable[[Path], bool] = os.path.lexists) -> Path:
    candidates = (path.with_name(f"{path.name}.{number}") if number > 1 else path for number in range(1, sys.maxsize))
    return next(candidate for candidate in candidates if not exists(candidate))


def real_path(path: str | os.PathLike[str]) -> str:
    """With links followed, and in the letter case that it has on disk. That is how dsh compares folders.

    On Windows it always has the long spelling, so that any two results can be compared.
    """
    real = os.path.realpath(long_spelling(os.path.abspath(path)) if sys.platform == "win32" else path)
    if sys.platform == "darwin":  # where `realpath` keeps the case as it was typed
        import fcntl

        with suppress(OSError):
            descriptor = os.open(real, os.O_RDONLY | os.O_NONBLOCK)
            try:
                return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
            finally:
                os.close(descriptor)
    return real


def paths_matching(pattern: str) -> list[str]:
    return sorted(glob.glob(os.path.expanduser(pattern), recursive=True))
