"""dsh's own session lock, and one that makes doctors take turns in a home."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from sessiondoctor._errors import InUse
from sessiondoctor._language import tr, tr_later
from sessiondoctor._paths import plain
from sessiondoctor._store import files
from sessiondoctor._store.files import real_path
from sessiondoctor._store.layout import LOCK_NAME, OWN_FOLDER

_HELD = tr_later("dsh has this session open; quit dsh, then run the command again")


def semaphore_name(lock_path: str) -> str:
    return "Local\\dsh-session-lock-" + files.sha256(lock_path.lower().encode(errors="replace"))


def spellings(folder: Path, homes: Iterable[Path]) -> list[str]:
    """On Windows the lock is named after the path as dsh spells it, so each spelling that dsh may use is locked."""
    root, own_roots = folder.parents[1], (home / "sessions" for home in homes)
    real_root = real_path(root)
    roots = [root, Path(real_root), *(own for own in own_roots if real_path(own) == real_root)]
    paths = [spelling.joinpath(*folder.parts[-2:]) for spelling in roots]
    return list(dict.fromkeys(plain(path / LOCK_NAME).lower() for path in paths))


if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateSemaphoreW.argtypes = wintypes.LPVOID, wintypes.LONG, wintypes.LONG, wintypes.LPCWSTR
    _kernel.CreateSemaphoreW.restype = wintypes.HANDLE
    _kernel.WaitForSingleObject.argtypes = wintypes.HANDLE, wintypes.DWORD
    _kernel.ReleaseSemaphore.argtypes = wintypes.HANDLE, wintypes.LONG, wintypes.LPVOID
    _kernel.CloseHandle.argtypes = (wintypes.HANDLE,)

    @contextmanager
    def _semaphore(path: str, wait_ms: int, refusal: str) -> Iterator[None]:
        handle = _kernel.CreateSemaphoreW(None, 1, 1, semaphore_name(path))
        if not handle:
            raise ctypes.WinError(ctypes.get_last_error())
        try:
            if _kernel.WaitForSingleObject(handle, wait_ms) != 0:
                raise InUse(refusal)
            try:
                yield
            finally:
                _kernel.ReleaseSemaphore(handle, 1, None)
        finally:
            _kernel.CloseHandle(handle)

    @contextmanager
    def session_lock(folder: Path, homes: Iterable[Path] = (), *, create: bool = True) -> Iterator[None]:
        with ExitStack() as held:
            for path in spellings(folder, homes):
                held.enter_context(_semaphore(path, 0, tr(_HELD)))
            yield

    def home_lock(home: Path) -> AbstractContextManager[None]:
        return _semaphore(plain(real_path(home / OWN_FOLDER)), 60_000, tr("another doctor is writing to this home"))

else:
    import fcntl

    def _open_lock(path: Path, create: bool) -> int | None:
        if create and not os.path.lexists(path) and path.parent.stat().st_uid != os.geteuid():
            # It must never be root's, even for an instant: dsh opens it for writing.
            with suppress(FileExistsError):
                files.create(path, b"")
        try:
            return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | (os.O_CREAT if create else 0), 0o600)
        except FileNotFoundError:
            if create:
                raise
            return None

    @contextmanager
    def session_lock(folder: Path, homes: Iterable[Path] = (), *, create: bool = True) -> Iterator[None]:
        """`flock`, since `lockf` does not exclude dsh. Without `create`, a missing file means that nobody holds it."""
        path = folder / LOCK_NAME
        for _ in range(3):
            descriptor = _open_lock(path, create)
            if descriptor is None:
                yield
                return
            try:
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    break
                if os.path.exists(path) and os.path.samestat(os.fstat(descriptor), path.stat()):
                    yield
                    return
            finally:
                os.close(descriptor)
        raise InUse(tr(_HELD))

    @contextmanager
    def home_lock(home: Path) -> Iterator[None]:
        descriptor = os.open(home, os.O_RDONLY)
        try:
            with suppress(OSError):  # NFS cannot lock a folder; the session lock still guards each log
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
